"""Weighed or delivered yields, per field or per farm and crop."""




RECORD_COLUMNS = {
    "farm": "str",
    "field": "str",
    "region": "str",
    "season": "int64",
    "crop": "str",
    "area_ha": "float64",
    "yield_t_ha": "float64",
    "production_t": "float64",
    "known_on": "datetime64[s]",
    "lon": "float64",
    "lat": "float64",
    "set_aside": "str",
}
"""Text is empty where not given; a row with no `field` is its farm's total for that crop."""
