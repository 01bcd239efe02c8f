from torch.optim.optimizer import Optimizer  # noqa: F401
from torch.optim.sgd import SGD  # noqa: F401

del optimizer, sgd  # noqa: F821  As in PyTorch, only sys.modules has them.
