from seqkit_reading.task import ReadingTask

__all__ = ["ReadingTask"]
