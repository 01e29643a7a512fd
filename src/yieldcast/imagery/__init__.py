"""Any source of Sentinel-2 imagery, turned into reflectance on the grid."""
