<!-- A driven rear axle and two steered front wheels. -->
<mujoco model="racecar">
  <compiler angle="radian"/>
  <option timestep="0.004" integrator="RK4"/>

  <default>
    <!-- The bodies give their own inertias. -->
    <geom condim="6" density="0"/>
    <joint damping="0.001"/>
  </default>

  <asset>
    <mesh name="chassis" vertex="
      -0.04 -0.07 -0.03   -0.04 -0.07 0.03   -0.04 0.07 -0.03   -0.04 0.07 0.03
      -0.038478 -0.077654 -0.03   -0.038478 -0.077654 0.03   -0.038478 0.077654 -0.03   -0.038478 0.077654 0.03
      -0.034142 -0.084142 -0.03   -0.034142 -0.084142 0.03   -0.034142 0.084142 -0.03   -0.034142 0.084142 0.03
      -0.028456 -0.027713 0.03   -0.028456 0.028403 0.03   -0.027654 -0.088478 -0.03   -0.027654 -0.088478 0.03
      -0.027654 0.088478 -0.03   -0.027654 0.088478 0.03   -0.02 -0.09 -0.03   -0.02 -0.09 0.03
      -0.02 0.09 -0.03   -0.02 0.09 0.03   -0.005 -0.1 0   -0.005 0.1 0
      -0.00433 -0.1 -0.0025   -0.00433 -0.1 0.0025   -0.00433 0.1 -0.0025   -0.00433 0.1 0.0025
      -0.0025 -0.1 -0.00433   -0.0025 -0.1 0.00433   -0.0025 0.1 -0.00433   -0.0025 0.1 0.00433
      0 -0.1 -0.005   0 -0.1 0.005   0 0.1 -0.005   0 0.1 0.005
      0.045206 0.028403 -0.03   0.04766 -0.027713 0.03   0.04766 0.02137 -0.03   0.235 -0.09 -0.03
      0.235 -0.09 0.03   0.235 0.09 -0.03   0.235 0.09 0.03   0.242654 -0.088478 -0.03
      0.242654 -0.088478 0.03   0.242654 0.088478 -0.03   0.242654 0.088478 0.03   0.325 -0.1 -0.005
      0.325 -0.1 0.005   0.325 0.1 -0.005   0.325 0.1 0.005   0.3275 -0.1 -0.00433
      0.3275 -0.1 0.00433   0.3275 0.1 -0.00433   0.3275 0.1 0.00433   0.32933 -0.1 -0.0025
      0.32933 -0.1 0.0025   0.32933 0.1 -0.0025   0.32933 0.1 0.0025   0.33 -0.1 0
      0.33 0.1 0   0.352654 -0.058478 -0.03   0.352654 -0.058478 0.03   0.352654 0.058478 -0.03
      0.352654 0.058478 0.03   0.352694 -0.021529 -0.03   0.359142 -0.054142 -0.03   0.359142 -0.054142 0.03
      0.359142 0.054142 -0.03   0.359142 0.054142 0.03   0.363478 -0.047654 -0.03   0.363478 -0.047654 0.03
      0.363478 0.047654 -0.03   0.363478 0.047654 0.03   0.365 -0.04 -0.03   0.365 -0.04 0.03
      0.365 0.04 -0.03   0.365 0.04 0.03
    "/>
  </asset>

  <worldbody>
    <body name="agent" pos="0 0 0.05">
      <freejoint name="agent"/>
      <site name="agent" pos="0.02 0 0" size="0.032"/>
      <camera name="vision" pos="0.2 0 0.05" xyaxes="0.0008 -1 0.0008 0 0.0008 1" fovy="45"/>
      <body name="pos_change" pos="-0.16 0 0">
        <inertial pos="0.39 0 0.04" quat="0.5 0.5 -0.5 0.5" mass="0.00086625"
                  diaginertia="2.289354375e-06 2.275710937e-06 1.435809375e-07"/>
        <geom name="bumper" type="box" size="0.0165 0.0875 0.015" pos="0.39 0 0.04"
              rgba="0.0039 0.1529 0.3961 1"/>
        <body name="car_body">
          <inertial pos="0.1555799275 -0.0003826658731 6.812385951e-10"
                    quat="0.001766899788 0.7071045736 -0.001766899788 0.7071045736" mass="0.01760553762"
                    diaginertia="0.0002706324172 0.0002385001308 4.125453652e-05"/>
          <geom name="chassis" type="mesh" mesh="chassis" rgba="0.7412 0.0431 0.1843 1"/>
        </body>
        <body name="left_steering_hinge" pos="0.325 0.1 0" quat="0.707105 0 0.707108 0">
          <inertial pos="0 0 0" mass="0.1" diaginertia="4e-06 4e-06 4e-06"/>
          <joint name="left_steering_hinge_joint" axis="-1 0 0" range="-0.785 0.785"/>
          <body name="left_front_wheel" quat="0.707105 0.707108 0 0">
            <inertial pos="0 0 -0.0225" quat="0.5 0.5 -0.5 0.5" mass="0.34055"
                      diaginertia="0.00041226 0.00026046 0.00026046"/>
            <joint name="left_front_wheel_joint" axis="0 0 -1"/>
            <geom name="left_front_wheel" type="cylinder" size="0.05 0.0225" pos="0 0 -0.0225" rgba="0 0 0 1"/>
          </body>
        </body>
        <body name="right_steering_hinge" pos="0.325 -0.1 0" quat="0.707105 0 0.707108 0">
          <inertial pos="0 0 0" mass="0.1" diaginertia="4e-06 4e-06 4e-06"/>
          <joint name="right_steering_hinge_joint" axis="-1 0 0" range="-0.785 0.785"/>
          <body name="right_front_wheel" quat="0.707105 0.707108 0 0">
            <inertial pos="0 0 0.0225" quat="0.5 0.5 -0.5 0.5" mass="0.34055"
                      diaginertia="0.00041226 0.00026046 0.00026046"/>
            <joint name="right_front_wheel_joint" axis="0 0 -1"/>
            <geom name="right_front_wheel" type="cylinder" size="0.05 0.0225" pos="0 0 0.0225" rgba="0 0 0 1"/>
          </body>
        </body>
        <body name="diff_ring">
          <inertial pos="0 0 0" quat="0.5 0.5 -0.5 0.5" mass="0.0637" diaginertia="0.04411 0.02467 0.02467"/>
          <geom name="diff_ring" type="cylinder" size="0.025 0.005" pos="0 0.025 0"
                quat="0.707107 0.707106 0 0" rgba="0 0.8 0 1"/>
          <body name="diff_spiderA" quat="0.707107 0 0 0.707106">
            <inertial pos="0 0 0" quat="0.5 0.5 -0.5 0.5" mass="0.056" diaginertia="0.04411 0.02467 0.02467"/>
          </body>
          <body name="diff_spiderB" quat="0.707107 0 0 -0.707106">
            <inertial pos="0 0 0" quat="0.5 0.5 -0.5 0.5" mass="0.056" diaginertia="0.04411 0.02467 0.02467"/>
          </body>
          <body name="rear_axle">
            <joint name="diff_ring" axis="0 1 0"/>
            <body name="diff_sideA">
              <inertial pos="0 0.105201 7.09759e-08" quat="0.5 0.5 -0.5 0.5" mass="0.39655"
                        diaginertia="0.0450921 0.0256521 0.0250823"/>
              <geom name="left_rear_wheel" type="cylinder" size="0.05 0.0225" pos="0 0.1225 8.26471e-08"
                    quat="0.707105 0.707108 0 0" rgba="0 0 0 1"/>
            </body>
            <body name="diff_sideB">
              <inertial pos="0 -0.105201 -7.09759e-08" quat="0.5 0.5 -0.5 0.5" mass="0.39655"
                        diaginertia="0.0450921 0.0256521 0.0250823"/>
              <geom name="right_rear_wheel" type="cylinder" size="0.05 0.0225" pos="0 -0.1225 -8.26471e-08"
                    quat="0.707105 0.707108 0 0" rgba="0 0 0 1"/>
            </body>
          </body>
        </body>
        <body name="diff2_ring" pos="0.32 0 0">
          <inertial pos="0 0 0" quat="0.5 0.5 -0.5 0.5" mass="0.0637" diaginertia="0.04411 0.02467 0.02467"/>
          <body name="diff2_spiderA" quat="0.707107 0 0 0.707106">
            <inertial pos="0 0 0" quat="0.5 0.5 -0.5 0.5" mass="0.056" diaginertia="0.04411 0.02467 0.02467"/>
          </body>
          <body name="diff2_spiderB" quat="0.707107 0 0 -0.707106">
            <inertial pos="0 0 0" quat="0.5 0.5 -0.5 0.5" mass="0.056" diaginertia="0.04411 0.02467 0.02467"/>
          </body>
          <body name="diff2_sideA">
            <inertial pos="0 0 0" quat="0.5 0.5 -0.5 0.5" mass="0.056" diaginertia="0.04411 0.02467 0.02467"/>
          </body>
          <body name="diff2_sideB">
            <inertial pos="0 0 0" quat="0.5 0.5 -0.5 0.5" mass="0.056" diaginertia="0.04411 0.02467 0.02467"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <contact>
    <exclude body1="car_body" body2="left_front_wheel"/>
    <exclude body1="car_body" body2="right_front_wheel"/>
  </contact>

  <equality>
    <joint joint1="left_steering_hinge_joint" joint2="right_steering_hinge_joint"/>
  </equality>

  <actuator>
    <velocity name="drive" joint="diff_ring" ctrlrange="-20 20" forcerange="-1 1"/>
    <position name="steer" joint="left_steering_hinge_joint" ctrlrange="-0.785 0.785" forcerange="-1 1"/>
  </actuator>
</mujoco>
