"""Weighed or delivered yields, per field or per farm and crop."""

from yieldcast.harvest.records.limits import set_aside_impossible
from yieldcast.harvest.records.loading import RECORD_COLUMNS, is_records_table, load_records

__all__ = ["RECORD_COLUMNS", "is_records_table", "load_records", "set_aside_impossible"]
