# ATAE-LSTM on SemEval-2014, with a schedule tuned for a CPU.
method: atae_lstm
data: {name: semeval14_restaurants}
train: {batch_size: 32, min_steps: 200, learning_rate: 0.004, dropout: 0.5, vector_dropout: 0.5}
