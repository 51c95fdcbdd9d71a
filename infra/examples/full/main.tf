resource "azurerm_resource_group" "this" {
  name     = "rbac-reconciler"
  location = var.location
}

module "reconciler" {
  source = "../.."

  resource_group   = azurerm_resource_group.this
  scopes           = var.scopes
  state_containers = var.state_containers
  subnet_id        = var.subnet_id
  deployer_ids     = [var.platform_group_id]
  events_enabled   = var.events_enabled
  tags             = { owner = "platform" }

  settings      = file("${path.module}/reconciler.toml")
  app_settings  = { RECONCILER_SCAN_SCHEDULE = "0 */30 * * * *" }
  graph_enabled = var.graph_enabled

  teams_webhook         = var.teams_webhook
  secrets               = { PAYMENTS_WEBHOOK = var.payments_webhook }
  communication_service = { id = var.communication_service_id }
  alert_emails          = var.alert_emails

  remove = { kinds = ["redundant", "orphaned", "scheduled"], scopes = var.cleanup_scopes }
  tag    = { kinds = ["redundant", "unmanaged"], scopes = var.cleanup_scopes }
}
