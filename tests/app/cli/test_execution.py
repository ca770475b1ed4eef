"""What all commands share: output streams, error reporting and audit policies."""

import json
import os
import subprocess

from tests.app.harness import METERHOUND_EXECUTABLE


def test_connection_error_omits_traceback_and_password(tmp_path):
    url = f"postgresql://ann:hunter2@/none?host={tmp_path}"
    process = subprocess.run(
        [METERHOUND_EXECUTABLE, "keys", "list", "--json"],
        env=os.environ | {"METERHOUND_DATABASE_URL": url},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 1
    assert json.loads(process.stdout)["status"] == 503
    assert process.stderr.startswith("Error: The database is not available")
    assert "hunter2" not in process.stdout + process.stderr


def test_error_without_json_goes_to_stderr_only(empty_app):
    result = empty_app.invoke_command("keys", "revoke", 99)
    assert (result.exit_code, result.stdout) == (1, "")
    assert result.stderr == "Error: There is no key 99.\n"


def test_result_goes_to_stdout_and_progress_to_stderr(empty_app):
    path = empty_app.write_input_file("customer_id\n1\n")
    result = empty_app.invoke_command("import", "customers", path)
    expected = "Customers: 1 accepted, 0 replaced, 0 unchanged, 0 rejected.\nThis is import 1.\n"
    assert result.stdout == expected
    assert "Storing" in result.stderr


def test_audit_policy_selects_the_logged_commands(empty_app, simulation_directory):
    empty_app.import_records("supplies", simulation_directory / "supplies.parquet")
    empty_app.import_records("readings", "customer_id,period_end,consumption\n1,2024-12-31,5")
    empty_app.run_command("keys", "list")
    empty_app.run_command("balance")
    empty_app.export_table("balance")
    actions = [entry["action"] for entry in empty_app.run_command("audit")["items"]]
    assert actions == ["meterhound balance", "meterhound import", "meterhound import"]
