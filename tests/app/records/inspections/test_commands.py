"""The commands that correct, void and update inspections."""

INSPECTIONS = """inspection_id,customer_id,inspected_on,outcome,notes
V1,1,2024-03-14,ntl,A bridge
V2,2,2024-03-15,ntl,
"""


def test_commands_correct_and_void_with_history(empty_app):
    empty_app.import_records("inspections", INSPECTIONS)
    corrected = empty_app.run_command(
        "inspections", "correct", "V1", "--set=recovered=2800", "--set=notes="
    )
    assert (corrected["recovered"], corrected["notes"], corrected["outcome"]) == (2800, None, "ntl")
    empty_app.run_command("inspections", "void", "V1", by="Office")

    versions = empty_app.run_command("inspections", "history", "V1")
    assert [version["voided"] for version in versions] == [False, False, True]
    assert empty_app.export_table("export", "inspections")["inspection_id"].to_list() == ["V2"]
    history = empty_app.export_table("export", "inspections", history=True)
    assert history["version_status"].to_list() == ["corrected", "voided", "current"]


def test_update_keeps_a_last_row_that_has_only_an_inspection_id(empty_app):
    empty_app.import_records("inspections", INSPECTIONS)
    recoveries = "inspection_id,customer_id,inspected_on,recovered\n,1,2024-03-14,10\nV2,,,20"
    assert empty_app.import_records("inspections", recoveries, update=True)["replaced"] == 2
    assert empty_app.export_table("export", "inspections")["recovered"].to_list() == [10, 20]
