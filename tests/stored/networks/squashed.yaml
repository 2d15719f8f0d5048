env: Pendulum-v1
episodes: 150
max_steps: 40
behavior: {type: sample, base: &model {type: d3rlpy, path: squashed.d3}}
targets:
  own: {type: sample, base: *model}
  best: {type: greedy, base: *model}
truth: {episodes: 100}
