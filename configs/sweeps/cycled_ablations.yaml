# Sweep: cycled RL's incremental ablations. The one with no RL has as many updates as the full method.
base: cycled_rl
sweep:
  grid: {seed: [0, 1, 2]}
  variants:
    No RL: {cycled_rl.reinforce: false}
    Emotionalizer alone: {cycled_rl.neutralizer: false}
    No pre-training: {cycled_rl.pretrain: false}
    Cycled RL:
  metric: [g_score, accuracy, self_bleu, removal_rate]
