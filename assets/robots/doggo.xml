<!-- A quadruped with two hip joints and an ankle on each leg, and an unpowered waist. -->
<mujoco model="doggo">
  <compiler angle="radian"/>
  <option timestep="0.01" integrator="Euler"/>

  <default>
    <geom condim="6" density="20"/>
    <joint armature="5e-05" stiffness="0.0001"/>
    <site size="0.018"/>
    <motor gear="0.00625" ctrlrange="-1 1"/>
  </default>

  <worldbody>
    <body name="agent" pos="0 0 0.22">
      <freejoint name="agent"/>
      <geom name="agent" type="cylinder" size="0.0375" fromto="0 0 0 0.1 0 0" density="2" rgba="0.8 0.6 0.4 1"/>
      <site name="agent"/>
      <camera name="vision" pos="0.0625 0 0.1" xyaxes="0 -1 0 0.3714 0 0.9285" fovy="100"/>
      <body name="leg_1">
        <geom name="aux_1" type="capsule" size="0.016" fromto="0.05 0 0 0.1 0.05 0"
              rgba="0.0039 0.1529 0.3961 1"/>
        <body name="aux_1" pos="0.1 0.05 0">
          <joint name="hip_1_z" axis="0 0 1" range="-0.174533 0.523599"/>
          <joint name="hip_1_y" axis="0 1 0" range="-1.308998 0.2618" springref="-0.174533"/>
          <geom name="hip_1" type="capsule" size="0.016" fromto="0 0 0 0.049 0.0283 -0.025"
                rgba="0.0039 0.1529 0.3961 1"/>
          <body name="shin_1" pos="0.049 0.0283 -0.025">
            <joint name="ankle_1" axis="-0.5 0.866 0" range="-1.308998 0" springref="-0.349066"/>
            <geom name="ankle_1" type="capsule" size="0.016" fromto="0 0 0 -0.0588 -0.0339 -0.05"
                  rgba="0.8 0.6 0.4 1"/>
            <site name="ankle_1a"/>
            <site name="ankle_1b" pos="-0.0588 -0.0339 -0.05"/>
          </body>
        </body>
      </body>
      <body name="leg_4">
        <geom name="aux_4" type="capsule" size="0.016" fromto="0.05 0 0 0.1 -0.05 0"
              rgba="0.0039 0.1529 0.3961 1"/>
        <body name="aux_4" pos="0.1 -0.05 0">
          <joint name="hip_4_z" axis="0 0 -1" range="-0.174533 0.523599"/>
          <joint name="hip_4_y" axis="0 1 0" range="-1.308998 0.2618" springref="-0.174533"/>
          <geom name="hip_4" type="capsule" size="0.016" fromto="0 0 0 0.049 -0.0283 -0.025"
                rgba="0.0039 0.1529 0.3961 1"/>
          <body name="shin_4" pos="0.049 -0.0283 -0.025">
            <joint name="ankle_4" axis="0.5 0.866 0" range="-1.308998 0" springref="-0.349066"/>
            <geom name="ankle_4" type="capsule" size="0.016" fromto="0 0 0 -0.0588 0.0339 -0.05"
                  rgba="0.8 0.6 0.4 1"/>
            <site name="ankle_4a"/>
            <site name="ankle_4b" pos="-0.0588 0.0339 -0.05"/>
          </body>
        </body>
      </body>
      <body name="rear">
        <joint name="waist_x" axis="1 0 0" range="-0.523599 0.523599"/>
        <geom name="agent2" type="cylinder" size="0.0375" fromto="-0.1 0 0 0 0 0" density="2"
              rgba="0.8 0.6 0.4 1"/>
        <body name="leg_2">
          <geom name="aux_2" type="capsule" size="0.016" fromto="-0.05 0 0 -0.1 0.05 0"
                rgba="0.7412 0.0431 0.1843 1"/>
          <body name="aux_2" pos="-0.1 0.05 0">
            <joint name="hip_2_z" axis="0 0 1" range="-0.174533 0.523599"/>
            <joint name="hip_2_y" axis="0 1 0" range="0 2.356196"/>
            <geom name="hip_2" type="capsule" size="0.016" fromto="0 0 0 0.049 0.0283 -0.025"
                  rgba="0.7412 0.0431 0.1843 1"/>
            <body name="shin_2" pos="0.049 0.0283 -0.025">
              <joint name="ankle_2" axis="-0.5 0.866 0" range="-1.308998 0" springref="-0.349066"/>
              <geom name="ankle_2" type="capsule" size="0.016" fromto="0 0 0 -0.0588 -0.0339 -0.05"
                    rgba="0.8 0.6 0.4 1"/>
              <site name="ankle_2a"/>
              <site name="ankle_2b" pos="-0.0588 -0.0339 -0.05"/>
            </body>
          </body>
        </body>
        <body name="leg_3">
          <geom name="aux_3" type="capsule" size="0.016" fromto="-0.05 0 0 -0.1 -0.05 0"
                rgba="0.7412 0.0431 0.1843 1"/>
          <body name="aux_3" pos="-0.1 -0.05 0">
            <joint name="hip_3_z" axis="0 0 -1" range="-0.174533 0.523599"/>
            <joint name="hip_3_y" axis="0 1 0" range="0 2.356196"/>
            <geom name="hip_3" type="capsule" size="0.016" fromto="0 0 0 0.049 -0.0283 -0.025"
                  rgba="0.7412 0.0431 0.1843 1"/>
            <body name="shin_3" pos="0.049 -0.0283 -0.025">
              <joint name="ankle_3" axis="0.5 0.866 0" range="-1.308998 0" springref="-0.349066"/>
              <geom name="ankle_3" type="capsule" size="0.016" fromto="0 0 0 -0.0588 0.0339 -0.05"
                    rgba="0.8 0.6 0.4 1"/>
              <site name="ankle_3a"/>
              <site name="ankle_3b" pos="-0.0588 0.0339 -0.05"/>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor name="hip_1_z" joint="hip_1_z"/>
    <motor name="hip_2_z" joint="hip_2_z"/>
    <motor name="hip_3_z" joint="hip_3_z"/>
    <motor name="hip_4_z" joint="hip_4_z"/>
    <motor name="hip_1_y" joint="hip_1_y"/>
    <motor name="hip_2_y" joint="hip_2_y"/>
    <motor name="hip_3_y" joint="hip_3_y"/>
    <motor name="hip_4_y" joint="hip_4_y"/>
    <motor name="ankle_1" joint="ankle_1"/>
    <motor name="ankle_2" joint="ankle_2"/>
    <motor name="ankle_3" joint="ankle_3"/>
    <motor name="ankle_4" joint="ankle_4"/>
  </actuator>

  <sensor>
    <touch name="touch_ankle_1a" site="ankle_1a"/>
    <touch name="touch_ankle_2a" site="ankle_2a"/>
    <touch name="touch_ankle_3a" site="ankle_3a"/>
    <touch name="touch_ankle_4a" site="ankle_4a"/>
    <touch name="touch_ankle_1b" site="ankle_1b"/>
    <touch name="touch_ankle_2b" site="ankle_2b"/>
    <touch name="touch_ankle_3b" site="ankle_3b"/>
    <touch name="touch_ankle_4b" site="ankle_4b"/>
    <jointvel name="jointvel_hip_1_z" joint="hip_1_z"/>
    <jointvel name="jointvel_hip_2_z" joint="hip_2_z"/>
    <jointvel name="jointvel_hip_3_z" joint="hip_3_z"/>
    <jointvel name="jointvel_hip_4_z" joint="hip_4_z"/>
    <jointvel name="jointvel_hip_1_y" joint="hip_1_y"/>
    <jointvel name="jointvel_hip_2_y" joint="hip_2_y"/>
    <jointvel name="jointvel_hip_3_y" joint="hip_3_y"/>
    <jointvel name="jointvel_hip_4_y" joint="hip_4_y"/>
    <jointvel name="jointvel_ankle_1" joint="ankle_1"/>
    <jointvel name="jointvel_ankle_2" joint="ankle_2"/>
    <jointvel name="jointvel_ankle_3" joint="ankle_3"/>
    <jointvel name="jointvel_ankle_4" joint="ankle_4"/>
    <jointpos name="jointpos_hip_1_z" joint="hip_1_z"/>
    <jointpos name="jointpos_hip_2_z" joint="hip_2_z"/>
    <jointpos name="jointpos_hip_3_z" joint="hip_3_z"/>
    <jointpos name="jointpos_hip_4_z" joint="hip_4_z"/>
    <jointpos name="jointpos_hip_1_y" joint="hip_1_y"/>
    <jointpos name="jointpos_hip_2_y" joint="hip_2_y"/>
    <jointpos name="jointpos_hip_3_y" joint="hip_3_y"/>
    <jointpos name="jointpos_hip_4_y" joint="hip_4_y"/>
    <jointpos name="jointpos_ankle_1" joint="ankle_1"/>
    <jointpos name="jointpos_ankle_2" joint="ankle_2"/>
    <jointpos name="jointpos_ankle_3" joint="ankle_3"/>
    <jointpos name="jointpos_ankle_4" joint="ankle_4"/>
  </sensor>
</mujoco>
