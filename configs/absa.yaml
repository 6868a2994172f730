# Finds categories and terms in reviews and judges them, with a BiLSTM: every SemEval task.
method: absa
data: {name: semeval16_restaurants, aspects: both, polarities: 4-way}
train: {batch_size: 32, epochs: 24, min_steps: 400, learning_rate: 0.003, embedding_rate: 0.15}
