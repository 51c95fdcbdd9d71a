locals {
  signs_in       = var.sign_in != null
  sign_in_secret = "MICROSOFT_PROVIDER_AUTHENTICATION_SECRET"
  sign_in_url    = one([for host in terraform_data.sign_in_host : "https://${host.output}"])
  report_url     = local.signs_in ? "${local.sign_in_url}/api/view" : null

  # Requests without a sign-in pass, so that function keys and Event Grid keep working. The app guards its own pages.
  let_anyone_through = { requireAuthentication = false, unauthenticatedClientAction = "AllowAnonymous" }

  # The endpoint ends in a slash in some clouds only.
  login_endpoint = "environment().authentication.loginEndpoint"
  issuer         = "[concat(${local.login_endpoint}, if(endsWith(${local.login_endpoint}, '/'), '', '/'), '${data.azurerm_client_config.current.tenant_id}/v2.0')]"

  authentication = merge({ platform = { enabled = local.signs_in }, globalValidation = local.let_anyone_through }, [
    for chosen in var.sign_in[*] : {
      httpSettings = { requireHttps = true }
      # A card's link names its finding in the fragment. The app needs no token, so none is kept.
      login = { preserveUrlFragmentsForLogins = true, tokenStore = { enabled = false } }
      identityProviders = {
        azureActiveDirectory = {
          enabled      = true
          registration = { openIdIssuer = local.issuer, clientId = chosen.client_id, clientSecretSettingName = local.sign_in_secret }
        }
      }
    }
  ]...)

  # What a template leaves out stays as it is. So once sign-in has been on, the template has to say that it is off.
  ever_signed_in = local.signs_in || terraform_data.sign_in_at_first.input != terraform_data.sign_in_now.input
  site_authentication = [
    for needed in [local.ever_signed_in] : {
      type       = "Microsoft.Web/sites/config"
      apiVersion = local.site.apiVersion
      name       = "${local.site.name}/authsettingsV2"
      dependsOn  = ["[resourceId('Microsoft.Web/sites', '${local.site.name}')]"]
      properties = local.authentication
    } if needed
  ]

  sign_in_table = [
    for chosen in var.sign_in[*] : join("\n", compact([
      "[sign_in]",
      chosen.contact == null ? "" : "contact = ${jsonencode(chosen.contact)}",
      "url = ${jsonencode(local.sign_in_url)}",
      "tenant = ${jsonencode(data.azurerm_client_config.current.tenant_id)}",
      "readers = ${jsonencode(chosen.readers)}",
      "approvers = ${jsonencode(chosen.approvers)}\n",
    ]))
  ]
}

# These two are equal until sign-in is first switched, and never again.
resource "terraform_data" "sign_in_at_first" {
  input = { on = local.signs_in, since = plantimestamp() }

  lifecycle {
    ignore_changes = [input]
  }
}

resource "terraform_data" "sign_in_now" {
  input            = { on = local.signs_in, since = plantimestamp() }
  triggers_replace = local.signs_in

  lifecycle {
    ignore_changes = [input]
  }
}

# Kept, or every change to the template would also replace the settings file.
resource "terraform_data" "sign_in_host" {
  count = local.signs_in ? 1 : 0

  input            = local.site_outputs.hostName.value
  triggers_replace = terraform_data.reader.id

  lifecycle {
    ignore_changes = [input]
  }
}
