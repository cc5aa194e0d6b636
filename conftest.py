import os
from pathlib import Path

# Every kernel that nbval starts runs this file first.
os.environ["PYTHONSTARTUP"] = str(Path(__file__).parent / "tests" / "notebooks" / "drive_widgets.py")
