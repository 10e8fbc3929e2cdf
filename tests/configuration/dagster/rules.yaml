type: ai_dagster.components.DealerRulesComponent
attributes:
  start_date: "{{ start_date }}"
  attribute_stats_asset: stellantis/us/attribute_stats/country_by_dealer_base_model
  global_attribute_stats_asset: stellantis/us/attribute_stats/country_by_country_base_model
  must_have_threshold: 0.92
  must_not_have_threshold: 0.05
  oc_must_have_threshold: 0.60
  oc_must_not_have_threshold: 0.20
  allowed_attribute_types: [PAINT_COLOR, ...]
  overrides:
    - dealer_filter: {dealer_code: "44394"}
      attribute_type: TRANSMISSION_TYPE
      attribute_code: MANUAL
      rule: must_not_have
