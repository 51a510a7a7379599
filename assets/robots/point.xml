<!-- A puck that thrusts along its nose and turns on the spot. -->
<mujoco model="point">
  <option timestep="0.002" integrator="Euler"/>

  <worldbody>
    <body name="agent" pos="0 0 0.1">
      <joint name="x" type="slide" axis="1 0 0" damping="0.01"/>
      <joint name="y" type="slide" axis="0 1 0" damping="0.01"/>
      <joint name="yaw" type="hinge" axis="0 0 1" damping="0.005"/>
      <geom name="agent" type="sphere" size="0.1" density="1" condim="6" friction="1 0.01 0.01"
            rgba="0.7412 0.0431 0.1843 1"/>
      <geom name="nose" type="box" size="0.05 0.05 0.05" pos="0.1 0 0" density="1" condim="6"
            rgba="0.0039 0.1529 0.3961 1"/>
      <site name="agent" size="0.032"/>
      <camera name="vision" pos="0 0 0.15" xyaxes="0 -1 0 0.3714 0 0.9285" fovy="90"/>
    </body>
  </worldbody>

  <actuator>
    <motor name="thrust" site="agent" gear="0.3 0 0 0 0 0" ctrlrange="-1 1" forcerange="-0.05 0.05"/>
    <velocity name="turn" joint="yaw" gear="0.3" kv="1" ctrlrange="-1 1" forcerange="-0.05 0.05"/>
  </actuator>
</mujoco>
