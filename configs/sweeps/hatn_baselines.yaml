# Sweep: HATN's baselines and ablations, each against its source-only counterpart.
base: hatn
data: {unlabelled: test}
sweep:
  pairs: ["books:kitchen", "kitchen:books"]
  grid: {seed: [0, 1, 2]}
  variants:
    TF-IDF: tfidf
    Linear: linear
    SFA: sfa
    mSDA: msda
    Source-only: source_only
    DANN: dann
    DAmSDA: damsda
    CNN: {base: cnn_aux, cnn_aux.pivot_weight: 0}
    CNN-aux: cnn_aux
    Memory network: {base: amn, amn.reversal: 0}
    AMN: amn
    HAN: hatn_source_only
    P-net: hatn_p_net
    NP-net: hatn_np_net
    HATN without positions: hatn_no_positions
    HATN: hatn
    In-domain HAN: in_domain
  compare:
    SFA: Linear
    mSDA: Linear
    DANN: Source-only
    DAmSDA: Source-only
    CNN-aux: CNN
    AMN: Memory network
    P-net: HAN
    HATN without positions: HAN
    HATN: HAN
