<!-- Two driven wheels and a ball caster. It drives towards its -y. -->
<mujoco model="car">
  <compiler angle="radian"/>
  <option timestep="0.004" integrator="Euler"/>

  <default>
    <geom condim="6" density="5"/>
    <joint damping="0.001"/>
    <motor ctrlrange="-1 1" forcerange="-0.02 0.02"/>
  </default>

  <worldbody>
    <body name="agent" pos="0 0 0.1">
      <freejoint name="agent"/>
      <geom name="agent" type="box" size="0.1 0.1 0.05" rgba="0.7412 0.0431 0.1843 1"/>
      <geom name="back_bumper" type="box" size="0.1 0.01 0.05" pos="0 0.15 0" rgba="0.0039 0.1529 0.3961 1"/>
      <geom name="back_connector" type="box" size="0.01 0.025 0.03" pos="0 0.125 0"
            rgba="0.0039 0.1529 0.3961 1"/>
      <geom name="front_bumper" type="box" size="0.05 0.01 0.05" pos="0 -0.165 0" rgba="0.0039 0.1529 0.3961 1"/>
      <geom name="front_connector" type="box" size="0.05 0.03 0.01" pos="0 -0.13 0.04"
            rgba="0.0039 0.1529 0.3961 1"/>
      <site name="agent" size="0.032"/>
      <camera name="vision" pos="0 0.1 0.2" xyaxes="-1 0 0 0 -0.3714 0.9285" fovy="45"/>
      <body name="left" pos="-0.1 0.1 -0.05">
        <joint name="left" axis="1 0 0"/>
        <geom name="left" type="cylinder" size="0.05" fromto="-0.055 0 0 -0.005 0 0"
              rgba="0.7412 0.0431 0.1843 1"/>
      </body>
      <body name="right" pos="0.1 0.1 -0.05">
        <joint name="right" axis="1 0 0"/>
        <geom name="right" type="cylinder" size="0.05" fromto="0.005 0 0 0.055 0 0"
              rgba="0.7412 0.0431 0.1843 1"/>
      </body>
      <body name="rear" pos="0 -0.1 -0.05">
        <joint name="rear" type="ball"/>
        <geom name="rear" type="sphere" size="0.05" rgba="0.7412 0.0431 0.1843 1"/>
      </body>
    </body>
  </worldbody>

  <actuator>
    <motor name="left" joint="left"/>
    <motor name="right" joint="right"/>
  </actuator>

  <sensor>
    <ballangvel name="ballangvel_rear" joint="rear"/>
    <ballquat name="ballquat_rear" joint="rear"/>
  </sensor>
</mujoco>
