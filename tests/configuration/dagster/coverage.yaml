type: ai_dagster.components.CandidatesOutputComponent
attributes:
  coverage_check:
    orderable_models_filter: code_guides_exists AND feature_catalog_exists
    active_model_years: 2
    candidate_coverage_factor: 5
    mutually_inclusive_attribute_types: "{{ mutually_inclusive_attribute_types }}"
    min_candidates_per_model: 1
    blocking: false
