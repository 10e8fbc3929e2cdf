# A made-up market, written by `forecourt demo`. Edit it, and run any command from this folder.
oem: aurora
market: us

vars:
  start_date: "2020-01-01"
  mutually_inclusive_attribute_types: [PACKAGE]

catalog:
  type: sql
  uri: $URI
  warehouse: $WAREHOUSE

mongo:
  database: forecourt_demo  # on the server at MONGO_PPM_URI_DEV

components:
  - type: ai_dagster.components.CandidatesOutputComponent
    attributes:
      coverage_check:
        orderable_models_filter: code_guides_exists AND feature_catalog_exists
        active_model_years: 2
        candidate_coverage_factor: 5  # candidates for each value of a model's widest choice axis
        mutually_inclusive_attribute_types: "{{ mutually_inclusive_attribute_types }}"
        min_candidates_per_model: 1
        blocking: false  # with true, a red check halts the other steps

  - type: ai_dagster.components.DealerRulesComponent
    attributes:
      start_date: "{{ start_date }}"
      attribute_stats_asset: aurora/us/attribute_stats/country_by_dealer_base_model
      global_attribute_stats_asset: aurora/us/attribute_stats/country_by_country_base_model
      must_have_threshold: 0.92
      must_not_have_threshold: 0.05
      oc_must_have_threshold: 0.60
      oc_must_not_have_threshold: 0.20
      allowed_attribute_types: [PAINT_COLOR, TRANSMISSION_TYPE]
      overrides:
        - dealer_filter: {dealer_code: "01014"}
          attribute_type: TRANSMISSION_TYPE
          attribute_code: MANUAL
          rule: must_not_have

  - type: ai_dagster.components.DealerRulesMongoComponent
    attributes:
      name: option_code_rules_mongo
      start_date: "{{ start_date }}"
      collection: dealer_rules
      base_model_id_fields: [model_code, trim_identifier]
      active_dealers_column: dc_active_first_seen
