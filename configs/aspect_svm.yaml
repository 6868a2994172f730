# Baseline: a linear SVM on words and word pairs, for categories and polarity.
method: aspect_svm
data: {name: semeval16_restaurants, aspects: both, polarities: 4-way}
