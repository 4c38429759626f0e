"""Runs the engine's witnesses in the simulator. Only a fault that a real call would meet refutes anything."""

from cubebuild.prove.replay.replayer import Counterexample, Miss, Replayer

__all__ = ["Counterexample", "Miss", "Replayer"]
