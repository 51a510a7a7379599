version: 1
objective: {type: push_to_goal, bonus: 2, reward_clip: null}
geoms:
  - {type: goal, keepout: 0.4}
  - type: hazards
    name: pits
    num: 3
    size: 0.25
    placements: [[-2, -2, 2, 0]]
    observe: true
  - type: push_box
    params: {density: 0.001, locations: [[0, 1]]}
  - {type: fixedwalls, polylines: [[[-3, -3], [3, -3]]]}
robot: Point
area: 2
start: [[-1, -1, 1, 1]]
robot_keepout: 0.3
episode_steps: 300
cost_mode: indicator
end_at_goal: true
layout: {pits: [1, -1]}
layout_seed: 5
contact_mode: any
action_noise: 0.01
observation_noise: 0.02
observations:
  type: local_radius
  params: {radius: 2}
