"""The default model's learner, on arrays; steps 3 to 7 of docs/method.md."""
