"""The speech_ctc task: audio in, text out."""

from seqkit_speech.task import SpeechCTC

__all__ = ["SpeechCTC"]
