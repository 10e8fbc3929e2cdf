# A production market on a REST catalog, sized by ECS tags. A model with no candidates halts the night.
# It syncs to two collections, and has a step of its own.
config:
  oem: toyota
  market: ca
  timezone: America/Toronto
  deployment: prod
  catalog:
    type: rest
    uri: https://catalog.example.com
    warehouse: lake
    credential: "{{ env.CATALOG_CREDENTIAL }}"
  mongo:
    database: ppm
  components:
    - type: ai_dagster.components.CandidatesOutputComponent
      attributes:
        coverage_check:
          orderable_models_filter: order_guide_exists
          candidate_coverage_factor: 5
          mutually_inclusive_attribute_types: [PACKAGE]
          blocking: [models_have_candidates]
        op_tags: {ecs/cpu: "1024", ecs/memory: "2048"}
    - type: ai_dagster.components.DealerRulesComponent
      attributes:
        attribute_stats_asset: toyota/ca/attribute_stats/country_by_dealer_base_model
        global_attribute_stats_asset: toyota/ca/attribute_stats/country_by_country_base_model
        must_have_threshold: 0.92
        must_not_have_threshold: 0.05
        oc_must_have_threshold: 0.60
        oc_must_not_have_threshold: 0.20
        op_tags: {ecs/cpu: "2048", ecs/memory: "4096"}
    - type: ai_dagster.components.DealerRulesMongoComponent
      attributes:
        name: option_code_rules_mongo
        collection: dealer_rules
        base_model_id_fields: [model_code, trim_identifier]
    - type: ai_dagster.components.DealerRulesMongoComponent
      attributes:
        name: fleet_app
        collection: fleet_dealer_rules
        base_model_id_fields: [model_code, trim_identifier]
        active_dealers_column: fleet_first_seen
        op_tags: {ecs/cpu: "512", ecs/memory: "1024"}

schedule:
  cron: ["0 6 * * *"]

pod:
  env:
    - name: CATALOG_CREDENTIAL
      valueFrom:
        secretKeyRef: {name: lake, key: credential}

downstream:
  - name: publish-candidates
    arguments:
      parameters:
        - {name: partition, value: "{{tasks.coverage-check.outputs.parameters.partition}}"}
    template:
      inputs:
        parameters: [{name: partition}]
      container:
        image: registry.example.com/publisher:1.4
        command: [publish]
        args: ["--date={{inputs.parameters.partition}}"]

rbac:
  submitters:
    - {kind: Group, name: on-call, apiGroup: rbac.authorization.k8s.io}
