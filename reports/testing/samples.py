"""The sample reports that write_samples makes, for tests that read them with outside tools."""

import os
import subprocess
from pathlib import Path

# kAwkwardName, up to its control characters.
MARKUP = "</script><script>document.title='run'</script>\"'&]]>"


def write_samples() -> Path:
    folder = Path(os.environ["TEST_TMPDIR"])
    subprocess.run(["reports/write_samples", folder], check=True)
    return folder
