from pathlib import Path

MNIST = Path(__file__).parent / "mnist"
