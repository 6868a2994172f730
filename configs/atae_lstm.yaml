# ATAE-LSTM on SemEval-2014, with a schedule tuned for a CPU.
method: atae_lstm
data: {name: semeval14_restaurants}
train: {batch_size: 32, epochs: 10, min_steps: 200}
