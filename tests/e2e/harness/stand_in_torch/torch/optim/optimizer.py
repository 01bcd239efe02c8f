"""As in PyTorch, a class's step gets the hooks when its first object is made, and a hook's exception is the step's."""
PRE_HOOKS, POST_HOOKS = [], []


def register_optimizer_step_pre_hook(hook):
    PRE_HOOKS.append(hook)


def register_optimizer_step_post_hook(hook):
    POST_HOOKS.append(hook)


def with_hooks(step):
    def hooked_step(*args, **kwargs):
        for hook in PRE_HOOKS:
            if hook(args[0], args, kwargs) is not None:
                raise RuntimeError("a hook has replaced the arguments")
        result = step(*args, **kwargs)
        for hook in POST_HOOKS:
            hook(args[0], args, kwargs)
        return result

    hooked_step.hooked = True
    return hooked_step


class Optimizer:
    def __init__(self, params=(), **defaults):
        if not getattr(type(self).step, "hooked", False):
            type(self).step = with_hooks(type(self).step)
