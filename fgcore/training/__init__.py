"""Training: `fgcore.training.trainer.train` runs a `fgcore.training.config.TrainingConfig`."""
