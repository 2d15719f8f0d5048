# A D4RL-style suite: five datasets of rising quality. Try --set env=Pendulum-v1.
env: CartPole-v1
transitions: 1e6
references: true
variants:
  random: {behavior: uniform}
  medium: {behavior: {type: noisy, score: 50}}
  expert: {behavior: expert}
  medium-expert:
    behavior:
      type: mixture
      of:
        medium: {type: noisy, score: 50}
        expert: {type: noisy, score: 99} # a little noise, so that continuous actions have a pscore
  medium-replay: # like the replay buffer of an agent that was trained up to medium
    behavior:
      type: mixture
      of:
        start: uniform
        early: {type: noisy, score: 15}
        later: {type: noisy, score: 30}
        medium: {type: noisy, score: 50}
