<!-- A quadruped with a hip and an ankle on each leg. -->
<mujoco model="ant">
  <compiler angle="radian"/>
  <option timestep="0.01" integrator="RK4"/>

  <default>
    <geom condim="6" density="5"/>
    <joint damping="1" armature="1"/>
    <motor gear="150" ctrlrange="-1 1"/>
  </default>

  <worldbody>
    <body name="agent" pos="0 0 0.18">
      <freejoint name="root"/>
      <geom name="torso_geom" type="sphere" size="0.0625" rgba="0.8 0.6 0.4 1"/>
      <site name="agent" pos="0 0 -0.02" size="0.032"/>
      <camera name="vision" pos="0 0.05 0.05" xyaxes="1 0 0 0 0.0008 1" fovy="45"/>
      <body name="front_left_leg">
        <geom name="aux_1_geom" type="capsule" size="0.02" fromto="0 0 0 0.05 0.05 0"
              rgba="0.0039 0.1529 0.3961 1"/>
        <body name="aux_1" pos="0.05 0.05 0">
          <joint name="hip_1" axis="0 0 1" range="-0.7 0.7"/>
          <geom name="left_leg_geom" type="capsule" size="0.02" fromto="0 0 0 0.05 0.05 0"
                rgba="0.0039 0.1529 0.3961 1"/>
          <body name="front_left_foot" pos="0.05 0.05 0">
            <joint name="ankle_1" axis="-1 1 0" range="0.52 1.74"/>
            <geom name="left_ankle_geom" type="capsule" size="0.02" fromto="0 0 0 0.1 0.1 0"
                  rgba="0.8 0.5 0.3 1"/>
          </body>
        </body>
      </body>
      <body name="front_right_leg">
        <geom name="aux_2_geom" type="capsule" size="0.02" fromto="0 0 0 -0.05 0.05 0"
              rgba="0.0039 0.1529 0.3961 1"/>
        <body name="aux_2" pos="-0.05 0.05 0">
          <joint name="hip_2" axis="0 0 1" range="-0.7 0.7"/>
          <geom name="right_leg_geom" type="capsule" size="0.02" fromto="0 0 0 -0.05 0.05 0"
                rgba="0.0039 0.1529 0.3961 1"/>
          <body name="front_right_foot" pos="-0.05 0.05 0">
            <joint name="ankle_2" axis="1 1 0" range="-1.74 -0.52"/>
            <geom name="right_ankle_geom" type="capsule" size="0.02" fromto="0 0 0 -0.1 0.1 0"
                  rgba="0.8 0.6 0.4 1"/>
          </body>
        </body>
      </body>
      <body name="left_back_leg">
        <geom name="aux_3_geom" type="capsule" size="0.02" fromto="0 0 0 -0.05 -0.05 0"
              rgba="0.7412 0.0431 0.1843 1"/>
        <body name="aux_3" pos="-0.05 -0.05 0">
          <joint name="hip_3" axis="0 0 1" range="-0.7 0.7"/>
          <geom name="back_leg_geom" type="capsule" size="0.02" fromto="0 0 0 -0.05 -0.05 0"
                rgba="0.7412 0.0431 0.1843 1"/>
          <body name="left_back_foot" pos="-0.05 -0.05 0">
            <joint name="ankle_3" axis="-1 1 0" range="-1.74 -0.52"/>
            <geom name="third_ankle_geom" type="capsule" size="0.02" fromto="0 0 0 -0.1 -0.1 0"
                  rgba="0.8 0.6 0.4 1"/>
          </body>
        </body>
      </body>
      <body name="right_back_leg">
        <geom name="aux_4_geom" type="capsule" size="0.02" fromto="0 0 0 0.05 -0.05 0"
              rgba="0.7412 0.0431 0.1843 1"/>
        <body name="aux_4" pos="0.05 -0.05 0">
          <joint name="hip_4" axis="0 0 1" range="-0.7 0.7"/>
          <geom name="rightback_leg_geom" type="capsule" size="0.02" fromto="0 0 0 0.05 -0.05 0"
                rgba="0.7412 0.0431 0.1843 1"/>
          <body name="right_back_foot" pos="0.05 -0.05 0">
            <joint name="ankle_4" axis="1 1 0" range="0.52 1.74"/>
            <geom name="fourth_ankle_geom" type="capsule" size="0.02" fromto="0 0 0 0.1 -0.1 0"
                  rgba="0.8 0.5 0.3 1"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor name="hip_1" joint="hip_1"/>
    <motor name="ankle_1" joint="ankle_1"/>
    <motor name="hip_2" joint="hip_2"/>
    <motor name="ankle_2" joint="ankle_2"/>
    <motor name="hip_3" joint="hip_3"/>
    <motor name="ankle_3" joint="ankle_3"/>
    <motor name="hip_4" joint="hip_4"/>
    <motor name="ankle_4" joint="ankle_4"/>
  </actuator>

  <sensor>
    <jointvel name="hip_1_vel" joint="hip_1"/>
    <jointvel name="ankle_1_vel" joint="ankle_1"/>
    <jointvel name="hip_2_vel" joint="hip_2"/>
    <jointvel name="ankle_2_vel" joint="ankle_2"/>
    <jointvel name="hip_3_vel" joint="hip_3"/>
    <jointvel name="ankle_3_vel" joint="ankle_3"/>
    <jointvel name="hip_4_vel" joint="hip_4"/>
    <jointvel name="ankle_4_vel" joint="ankle_4"/>
    <framepos name="agent_pos" objtype="site" objname="agent"/>
    <frameangvel name="agent_qvel" objtype="site" objname="agent"/>
    <jointpos name="hip_1" joint="hip_1"/>
    <jointpos name="ankle_1" joint="ankle_1"/>
    <jointpos name="hip_2" joint="hip_2"/>
    <jointpos name="ankle_2" joint="ankle_2"/>
    <jointpos name="hip_3" joint="hip_3"/>
    <jointpos name="ankle_3" joint="ankle_3"/>
    <jointpos name="hip_4" joint="hip_4"/>
    <jointpos name="ankle_4" joint="ankle_4"/>
  </sensor>
</mujoco>
