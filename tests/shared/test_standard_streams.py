import subprocess

import pytest

from tests.product import COMMAND


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("status >/dev/full", 1, "Cannot write the output (No space left on device)"),
        ("status --json >&-", 1, "Cannot write the output (Bad file descriptor)"),
        ("--help >/dev/full", 1, "Cannot write the output"),
        ("query - <&-", 1, "- (standard input) is empty or closed"),
        ("monitor - 0>/dev/null", 1, "- (standard input) cannot be read"),
        ("history --clear <&-", 1, "Aborted!"),
        ("history --room nowhere 2>/dev/full", 0, ""),
        ("status <&- 2>&-", 0, ""),
    ],
)
def test_a_closed_or_full_stream_is_one_line(server, arguments, status, message):
    shell = ["sh", "-c", f'"$@" {arguments}', "sh", *COMMAND]
    result = subprocess.run(shell, env=server.owner.environment, capture_output=True, text=True)
    assert result.returncode == status and message in result.stderr and result.stderr.count("\n") <= 1
