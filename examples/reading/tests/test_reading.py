from seqkit.testing import TaskContract


class TestReading(TaskContract):
    recipe = "reading/starter"
