"""What every layer needs: errors, settings, the learner protocol, scores and compilation."""
