# A management group emits no resource events, so each of its subscriptions needs its own.
data "azurerm_management_group" "watched" {
  for_each = var.events_enabled ? local.management_groups : []

  name = basename(each.key)
}

locals {
  event_sources = setsubtract(
    concat(
      [for scope in local.subscriptions : basename(scope) if var.events_enabled],
      # Group by group: to `terraform import`, a data source with no instances is unknown as a whole.
      flatten([
        for group in local.management_groups :
        [for id in data.azurerm_management_group.watched[group].all_subscription_ids : lower(basename(id))] if var.events_enabled
      ]),
    ),
    var.subscriptions_without_events,
  )
}

# No system topic resource: it would have to live in the source subscription, which takes a provider for each.
resource "azurerm_eventgrid_event_subscription" "roles" {
  for_each = local.event_sources

  name  = var.name
  scope = "/subscriptions/${each.key}"

  included_event_types = [
    "Microsoft.Resources.ResourceWriteSuccess",
    "Microsoft.Resources.ResourceDeleteSuccess",
    "Microsoft.Resources.ResourceWriteFailure",
  ]

  advanced_filter {
    string_begins_with {
      key = "data.operationName"
      values = [
        "Microsoft.Authorization/roleAssignments/",
        "Microsoft.Authorization/roleAssignmentScheduleRequests/",
        "Microsoft.Authorization/roleEligibilityScheduleRequests/",
        "Microsoft.Authorization/roleDefinitions/",
      ]
    }
  }

  azure_function_endpoint {
    function_id = "${local.app_id}/functions/role_event"
    # Azure fills these in, and the provider would then plan to clear them for ever.
    max_events_per_batch              = 1
    preferred_batch_size_in_kilobytes = 64
  }

  # No dead letters: the timer's scan finds whatever a lost event would have shown.
  retry_policy {
    max_delivery_attempts = 30
    event_time_to_live    = 1440
  }

  depends_on = [azurerm_resource_group_template_deployment.app]
}
