# Sweep: a multilingual aspects model, trained on English restaurants and tested on other languages.
base: aspects
model:
  encoder: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
  matcher: null
sweep:
  grid:
    data.target:
      - semeval16_restaurants_spanish
      - semeval16_restaurants_french
      - semeval16_restaurants_dutch
      - semeval16_restaurants_russian
      - semeval16_restaurants_turkish
  metric: [category_f1, target_f1, pair_f1, accuracy]
