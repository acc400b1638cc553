"""What a study is told: its settings, budget, objective and search space."""
