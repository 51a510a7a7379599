"""One class name for the wrapper of a single env and that of a vector env."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import gymnasium as gym
from gymnasium.vector import VectorEnv, VectorWrapper


def layers(env: Any) -> Iterator[Any]:
    """The env and all inside it, whether it is Gymnasium's or Stable-Baselines3's."""
    yield env
    fields = getattr(env, "__dict__", {})
    inner = [fields[name] for name in ("env", "venv") if fields.get(name) is not None]
    envs = fields.get("envs")
    if not inner and envs is not None:
        inner = list(envs) if isinstance(envs, list | tuple) else [envs]
    for each in inner:
        yield from layers(each)


def chain(env: Any) -> Iterator[Any]:
    """The env and all inside it, down to `env.unwrapped`. It does not enter the envs of a list."""
    while isinstance(env, gym.Wrapper | VectorWrapper):
        yield env
        env = env.env
    yield env


def _in_either_form(single: Callable[..., Any], vector: Callable[..., Any]) -> Callable[..., Any]:
    """A subclass that names its base, as in `Avoid.step(self, action)`, gets what `super()` would give."""

    @functools.wraps(single)
    def method(self: Any, /, *arguments: Any, **keywords: Any) -> Any:
        return (vector if isinstance(self, VectorForm) else single)(self, *arguments, **keywords)

    return method


class EitherWrapper(gym.Wrapper, gym.utils.RecordConstructorArgs):
    """A wrapper whose constructor gives its vector form for a vector env.

    The vector form of a user's subclass has that subclass's code, and its `super()` is our vector form.
    """

    _vector_form: type["VectorForm"]

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "_vector_form" in vars(cls):
            for name in vars(cls).keys() & {"__init__", "reset", "step"}:
                setattr(cls, name, _in_either_form(vars(cls)[name], getattr(cls._vector_form, name)))

    def __new__(cls, *arguments: Any, **keywords: Any) -> Any:
        envs = (each for each in (*arguments, *keywords.values()) if isinstance(each, gym.Env | VectorEnv))
        if not isinstance(next(envs, None), VectorEnv) or issubclass(cls, VectorForm):
            return super().__new__(cls)
        if "_vector_form" in vars(cls):
            return cls._vector_form(*arguments, **keywords)
        return _blank_vector_form(cls)  # It is an instance of `cls`, so Python calls its `__init__`.

    def __init__(self, env: gym.Env) -> None:
        if isinstance(env, VectorEnv):
            raise TypeError(
                f"to wrap a vector env, the subclass {type(self).__name__} must be given that env as an "
                "argument"
            )
        super().__init__(env)

    @property
    def ctrl_action_dim(self) -> int:
        """How many of the actions are the control's, if `Adversarial` is inside."""
        return int(self.env.get_wrapper_attr("ctrl_action_dim"))


class VectorForm(VectorWrapper):
    """What an `EitherWrapper` gives for a vector env."""

    @property
    def ctrl_action_dim(self) -> int:
        """How many of the actions are the control's, if `Adversarial` is inside."""
        for layer in layers(self.env):
            if isinstance(layer, VectorForm):
                return layer.ctrl_action_dim
        raise AttributeError("only Adversarial gives an env a ctrl_action_dim")


def is_wrapped(env: Any, wrapper: type) -> bool:
    """Whether the env, or one inside it, is this wrapper or its vector form."""
    kinds = (wrapper, vars(wrapper).get("_vector_form", wrapper))
    return any(isinstance(layer, kinds) for layer in layers(env))


@functools.cache
def _vector_class(subclass: type) -> type:
    """A class whose methods are the subclass's, then the vector form's, and only then the single form's."""
    single_form = next(base for base in subclass.__mro__ if "_vector_form" in vars(base))
    both_forms = type(single_form.__name__, (vars(single_form)["_vector_form"], single_form), {})

    def reduce(wrapper: Any) -> tuple[Any, ...]:
        return _blank_vector_form, (subclass,), wrapper.__getstate__()

    namespace = {"__module__": subclass.__module__, "__doc__": subclass.__doc__, "__reduce__": reduce}
    return type(subclass.__name__, (subclass, both_forms), namespace)


def _blank_vector_form(subclass: type) -> Any:
    """Pickles name this function, since the class that it makes cannot be imported."""
    return object.__new__(_vector_class(subclass))
