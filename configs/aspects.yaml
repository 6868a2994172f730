# Finds the opinions in raw reviews and judges them, on a small pretrained encoder.
method: aspects
data: {name: semeval16_restaurants, aspects: both}
train: {batch_size: 32, epochs: 16, min_steps: 200, evaluations: 2, learning_rate: 1.0e-4}
engine: {chunk: 16, checkpoint_seconds: 120}
