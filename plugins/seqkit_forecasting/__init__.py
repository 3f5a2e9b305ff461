"""The forecasting task: the past of a time series in, its future out."""

from seqkit_forecasting.task import Forecasting

__all__ = ["Forecasting"]
