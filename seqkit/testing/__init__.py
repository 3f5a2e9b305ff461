"""The contract suite, which any task should pass. It needs no GPU.

from seqkit.testing import TaskContract

class TestMyTask(TaskContract):
    recipe = "recipe.yaml"
"""

from seqkit.testing.contract import TaskContract
from seqkit.testing.trial import ContractError

__all__ = ["ContractError", "TaskContract"]
