"""A Stable-Baselines3 policy's outputs, in torch and as layers. Importing this imports both.

The outputs are scores, or a mean action and any standard deviation, before the policy's tanh.
TD3 has no distribution, so its one output is the finished action.
"""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import ActorCriticPolicy
from stable_baselines3.common.preprocessing import is_image_space
from stable_baselines3.dqn.policies import DQNPolicy
from stable_baselines3.sac.policies import LOG_STD_MAX, LOG_STD_MIN, SACPolicy
from stable_baselines3.td3.policies import TD3Policy
from torch import nn

from basicgym_cli.core.errors import ConfigError
from basicgym_cli.numerics.arrays import Array
from basicgym_cli.numerics.layers import Activation, Clip, Dense, Function, Rescale, standardize
from basicgym_cli.policies.bases.translate import from_torch
from basicgym_cli.policies.bases.translate.chains import Chain, NotAPerceptron, then

_KINDS = {"ppo": ActorCriticPolicy, "dqn": DQNPolicy, "sac": SACPolicy, "td3": TD3Policy}


def kind_of(name: str, policy: Any) -> str:
    """A key of _KINDS. A2C has the policy of PPO, and DDPG that of TD3."""
    kinds = [kind for kind, base in _KINDS.items() if isinstance(policy, base)]
    if not kinds or hasattr(policy, "lstm_actor"):
        raise ConfigError(
            f"{name} holds a {type(policy).__name__}. Allowed: the policies of PPO, A2C, DQN, SAC, "
            "TD3 and DDPG. A python base can run any other"
        )
    return kinds[0]


def _joint_logits(space: Any) -> Array | None:
    """The matrix from independent choices' logits to those of their combinations, row-major."""
    if isinstance(space, spaces.MultiBinary):
        size = int(np.prod(space.shape))
        return np.indices([2] * size).reshape(size, -1).T.astype(np.float32)
    if not isinstance(space, spaces.MultiDiscrete):
        return None
    choices = np.indices(tuple(space.nvec)).reshape(len(space.nvec), -1)
    pairs = zip(space.nvec, choices, strict=True)
    return np.hstack([np.eye(count, dtype=np.float32)[choice] for count, choice in pairs])


def _to_bounds(space: Any) -> Rescale:
    low, high = (bound.ravel().astype(np.float64) for bound in (space.low, space.high))
    return Rescale((high - low) / 2, (high + low) / 2)


def outputs(policy: Any, obs: Any) -> list[Any]:
    if isinstance(policy, DQNPolicy):
        return [policy.q_net(obs)]
    if isinstance(policy, TD3Policy):
        bounds = _to_bounds(policy.action_space)
        return [policy.actor(obs) * torch.tensor(bounds.scale) + torch.tensor(bounds.shift)]
    if isinstance(policy, SACPolicy):
        mean, log_std, more = policy.actor.get_action_dist_params(obs)
        found = policy.actor.action_dist.proba_distribution(mean, log_std, **more).distribution
    else:
        found = policy.get_distribution(obs).distribution
    if isinstance(found, torch.distributions.Normal):
        return [found.mean, found.stddev]
    logits = torch.hstack([part.logits for part in (found if isinstance(found, list) else [found])])
    joint = _joint_logits(policy.action_space)
    return [logits if joint is None else logits @ torch.from_numpy(joint).T]


def _chain(*modules: Any) -> Chain:
    (chain,) = from_torch.chains(nn.Sequential(*modules))
    return chain


def _normalized(normalizer: Any) -> Chain:
    if normalizer is None:
        return []
    moments, limit = normalizer.obs_rms, normalizer.clip_obs
    return [
        standardize(moments.mean, np.sqrt(moments.var + normalizer.epsilon)),
        Clip(-limit, limit),
    ]


def chains(policy: Any, normalizer: Any) -> list[Any]:
    space, exp = policy.observation_space, Activation(Function.EXP)
    is_vector = isinstance(space, spaces.Box | spaces.Discrete) and not is_image_space(space)
    has_sde = any(getattr(part, "use_sde", False) for part in policy.modules())
    if type(policy) not in _KINDS.values() or has_sde or not is_vector:
        raise NotAPerceptron
    start = _normalized(normalizer)
    if isinstance(policy, DQNPolicy):
        return [start + _chain(policy.q_net.features_extractor, policy.q_net.q_net)]
    if isinstance(policy, TD3Policy):
        actor = _chain(policy.actor.features_extractor, policy.actor.mu)
        return [[*start, *actor, _to_bounds(policy.action_space)]]
    if isinstance(policy, SACPolicy):
        trunk = start + _chain(policy.actor.features_extractor, policy.actor.latent_pi)
        log_std = [*_chain(policy.actor.log_std), Clip(LOG_STD_MIN, LOG_STD_MAX)]
        return [trunk + _chain(policy.actor.mu), [*trunk, *log_std, exp]]
    parts = policy.pi_features_extractor, policy.mlp_extractor.policy_net, policy.action_net
    mean = start + _chain(*parts)
    if isinstance(policy.action_space, spaces.Box):
        return [mean, then(from_torch.to_array(policy.log_std), exp)]
    joint = _joint_logits(policy.action_space)
    return [mean if joint is None else [*mean, Dense(joint)]]
