# The ceiling: one attention network, trained on four fifths of the target's labels.
base: hatn_source_only
data: {in_domain: true, fold: 0}
