import yieldcast


def test_bavaria_gives_maps_for_the_seven_fields_with_no_log(real_data, tmp_path):
    result = yieldcast.run(real_data / "bavaria", as_of="2018-08-01", out=tmp_path)
    assert (len(result.measured), len(result.fields)) == (24, 7)
    assert len(list((result.folder / "maps" / "2018").glob("*.tif"))) == 7
    assert result.fields["yield_t_ha"].between(4, 10).all()
    assert result.fields["flags"].str.contains("one_season;season_error_left_out").all()
    pixels = result.forecaster.skill.scores.query("scale == 'pixel'").set_index("forecast")
    assert pixels.at["model", "rmse"] < 0.85 * pixels.at["baseline", "rmse"]
    assert 0.85 <= pixels.at["model", "coverage"] <= 0.95
