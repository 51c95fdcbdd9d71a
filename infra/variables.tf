variable "resource_group" {
  description = "Where the reconciler runs. An azurerm_resource_group, resource or data source, can be passed whole."
  type        = object({ id = string, name = string, location = string })
  nullable    = false
}

variable "scopes" {
  description = "Ids of the subscriptions and management groups to watch."
  type        = set(string)
  nullable    = false

  validation {
    condition = length(var.scopes) > 0 && alltrue([
      for scope in var.scopes : can(regex("^(${local.subscription_pattern}|${local.group_pattern})$", scope))
    ])
    error_message = "Give at least one scope, each spelled /subscriptions/<lower-case guid> or /providers/Microsoft.Management/managementGroups/<name>."
  }
}

variable "state_containers" {
  description = "Resource ids of the blob containers that hold Terraform state."
  type        = set(string)
  default     = []
  nullable    = false

  validation {
    condition     = length(var.state_containers) + length(var.state_sources) > 0 && alltrue([for id in var.state_containers : can(regex(local.container_pattern, id))])
    error_message = "Give at least one container or state source. A container is <storage account id>/blobServices/default/containers/<name>."
  }
}

variable "state_sources" {
  description = "States in other backends: hcp://, gitlab://, s3:// or gs://. Their credentials go into secrets."
  type        = set(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for source in var.state_sources : can(regex("^(hcp|gitlab|s3|gs)://[^@?/]+(/[^?]*)?$", source))])
    error_message = "Give each as hcp://, gitlab://, s3:// or gs://, with no credentials in it."
  }
}

variable "state_keys" {
  description = "The Key Vault keys that OpenTofu encrypts states with, by any name: each key's versionless_id and resource_versionless_id."
  type        = map(object({ versionless_id = string, resource_versionless_id = string }))
  default     = {}
  nullable    = false
}

variable "teams_webhook" {
  description = "URL of a Teams workflow. It goes into Key Vault, and not into state."
  type        = string
  default     = null
  sensitive   = true

  validation {
    condition     = var.teams_webhook == null || can(regex("^https://", var.teams_webhook))
    error_message = "The webhook must be an https URL. Leave it null for none."
  }
}

variable "secrets" {
  description = "Further secrets by app setting name, such as RECONCILER_SMTP_PASSWORD or a route's webhook_env."
  type        = map(string)
  default     = {}
  nullable    = false
  sensitive   = true

  validation {
    condition = alltrue([
      for name in keys(var.secrets) : can(regex("^[A-Z][A-Z0-9_]*$", name)) && !can(regex(local.reserved_app_settings, name))
    ])
    error_message = "A name takes capitals, digits and underscores, and must not be one that the module sets."
  }
}

variable "settings" {
  description = "TOML to add to the settings file: exemptions, routes, email and so on."
  type        = string
  default     = ""
  nullable    = false

  validation {
    condition = !can(regex(
      "(?m)^[ \\t]*(scopes|store|own_principals|graph|states|changes|exemptions)[ \\t]*=",
      regex("(?ms)\\A(.*?)(?:^[ \\t]*\\[|\\z)", var.settings)[0],
    ))
    error_message = "The module writes scopes, store, own_principals and graph. It also adds to [states], [changes] and [[exemptions]], so do not write those inline."
  }

  validation {
    condition     = !can(regex("(?m)^[ \\t]*(states\\.)?sources[ \\t]*=", var.settings))
    error_message = "The module writes states.sources: use the state_containers variable, which also grants access, or state_sources."
  }

  validation {
    condition     = !can(regex("(?m)^[ \\t]*(\\[[ \\t]*)?(changes\\.)?(remove|tag)[ \\t]*[].=]", var.settings))
    error_message = "The module writes changes.remove and changes.tag: use the remove and tag variables, which also grant access."
  }

  validation {
    condition     = !can(regex("(?m)^[ \\t]*(\\[[ \\t]*)?[\"']?sign_in[\"']?[ \\t]*[].=]", var.settings))
    error_message = "The module writes sign_in: use the sign_in variable, which also switches the platform's authentication on."
  }
}

variable "app_settings" {
  description = "Further app settings, such as RECONCILER_SCAN_SCHEDULE. Anyone who can read the resource group sees them."
  type        = map(string)
  default     = {}
  nullable    = false

  validation {
    condition     = !anytrue([for name in keys(var.app_settings) : can(regex(local.reserved_app_settings, name))])
    error_message = "The module owns the app settings for storage, sign-in, telemetry, scopes, state sources and opt-ins."
  }

  validation {
    condition = alltrue([
      for name, value in var.app_settings : startswith(value, "@Microsoft.KeyVault(") if can(regex("(?i)(WEBHOOK|PASSWORD)$|^TF_TOKEN_|^(TF_ENCRYPTION|GITLAB_TOKEN|AWS_SECRET_ACCESS_KEY|GOOGLE_(BACKEND_)?CREDENTIALS)$", name))
    ])
    error_message = "Give a webhook, password or token through teams_webhook or secrets, or as a Key Vault reference."
  }
}

variable "remove" {
  description = "Opts in to unattended removal, and grants the writer identity what it takes on these scopes."
  type        = object({ kinds = set(string), scopes = set(string) })
  default     = null

  validation {
    condition = var.remove == null ? true : (
      length(var.remove.kinds) > 0 && length(setsubtract(var.remove.kinds, ["redundant", "orphaned", "replaced", "scheduled"])) == 0
    )
    error_message = "Choose at least one kind from redundant, orphaned, replaced and scheduled."
  }

  validation {
    condition = var.remove == null ? true : (
      length(var.remove.scopes) > 0 && alltrue([for scope in var.remove.scopes : can(regex(local.watched_pattern, scope))])
    )
    error_message = "Give at least one scope, each the id of a watched scope or of something inside one."
  }
}

variable "tag" {
  description = "Opts in to unattended tagging, and grants the writer identity what it takes on these scopes."
  type        = object({ kinds = set(string), scopes = set(string) })
  default     = null

  validation {
    condition = var.tag == null ? true : length(var.tag.kinds) > 0 && length(setsubtract(
      var.tag.kinds, ["redundant", "orphaned", "replaced", "blocks-create", "unmanaged", "bypasses-pim"]
    )) == 0
    error_message = "Choose at least one kind from redundant, orphaned, replaced, blocks-create, unmanaged and bypasses-pim."
  }

  validation {
    condition = var.tag == null ? true : (
      length(var.tag.scopes) > 0 && alltrue([for scope in var.tag.scopes : can(regex(local.watched_pattern, scope))])
    )
    error_message = "Give at least one scope, each the id of a watched scope or of something inside one."
  }
}

variable "protected_roles" {
  description = "GUIDs of further roles that the writer must never grant or remove. List every role of yours that can grant roles."
  type        = set(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for guid in var.protected_roles : can(regex("(?i)^${local.guid_pattern}$", guid))])
    error_message = "Give each role as its bare GUID."
  }
}

variable "graph_enabled" {
  description = "Look principals up in Microsoft Graph. Grant Directory.Read.All to the reader first."
  type        = bool
  default     = false
  nullable    = false
}

variable "sign_in" {
  description = "Opts in to Entra sign-in for the report: an app registration's client id, and the object ids of the groups that may read and that may also acknowledge. Error pages tell people to ask the contact."
  type        = object({ client_id = string, readers = optional(set(string), []), approvers = optional(set(string), []), contact = optional(string) })
  default     = null

  validation {
    condition = var.sign_in == null ? true : alltrue([
      for guid in setunion([var.sign_in.client_id], var.sign_in.readers, var.sign_in.approvers) : can(regex("(?i)^${local.guid_pattern}$", guid))
    ])
    error_message = "Give the client id, and each group's object id, as a bare GUID."
  }

  validation {
    condition     = var.sign_in == null ? true : length(var.sign_in.readers) + length(var.sign_in.approvers) > 0
    error_message = "Name at least one group in readers or approvers."
  }

  validation {
    condition = var.sign_in == null || (
      contains(local.secret_names, local.sign_in_secret) || startswith(lookup(var.app_settings, local.sign_in_secret, ""), "@Microsoft.KeyVault(")
    )
    error_message = "Give the app registration's client secret as MICROSOFT_PROVIDER_AUTHENTICATION_SECRET: in secrets, or in app_settings as a Key Vault reference."
  }
}

variable "communication_service" {
  description = "A Communication Services resource through which the reader may send email."
  type        = object({ id = string })
  default     = null
}

variable "events_enabled" {
  description = "Whether Event Grid subscriptions exist. It must be false until the code is first published."
  type        = bool
  default     = true
  nullable    = false
}

variable "subscriptions_without_events" {
  description = "GUIDs of watched subscriptions that get no event subscription, such as disabled ones."
  type        = set(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for guid in var.subscriptions_without_events : can(regex("^${local.guid_pattern}$", guid))])
    error_message = "Give each subscription as its bare GUID, in lower case."
  }
}

variable "alert_emails" {
  description = "Who is told when the reconciler goes silent."
  type        = set(string)
  default     = []
  nullable    = false
}

variable "action_group_ids" {
  description = "Action groups of yours that are also told when the reconciler goes silent."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "silence_window" {
  description = "How long without a scan, or without a notify run, counts as silence. Keep it above both schedules."
  type        = string
  default     = "PT3H"
  nullable    = false

  validation {
    condition     = can(regex("^(PT[1-6]H|P[12]D)$", var.silence_window))
    error_message = "Azure Monitor takes PT1H to PT6H, P1D or P2D."
  }
}

variable "log_workspace" {
  description = "A Log Analytics workspace of yours. By default the module makes one."
  type        = object({ id = string })
  default     = null
}

variable "subnet_id" {
  description = "A subnet delegated to Microsoft.App/environments, through which the app reaches private endpoints."
  type        = string
  default     = null
}

variable "deployer_ids" {
  description = "Object ids of all who plan or apply this module, best a group. By default, whoever runs it now."
  type        = list(string)
  default     = []
  nullable    = false
}

variable "python_version" {
  description = "The app's Python version."
  type        = string
  default     = "3.11"
  nullable    = false

  validation {
    condition     = contains(["3.11", "3.12", "3.13"], var.python_version)
    error_message = "Choose 3.11, 3.12 or 3.13."
  }
}

variable "instance_memory_mb" {
  description = "Memory of each instance."
  type        = number
  default     = 2048
  nullable    = false

  validation {
    condition     = contains([2048, 4096], var.instance_memory_mb)
    error_message = "Choose 2048 or 4096: an instance runs two scans at once, of up to 400 MB each."
  }
}

variable "maximum_instances" {
  description = "How far the app scales out."
  type        = number
  default     = 40
  nullable    = false

  validation {
    condition     = var.maximum_instances >= 1 && var.maximum_instances <= 1000 && floor(var.maximum_instances) == var.maximum_instances
    error_message = "Give a whole number from 1 to 1000."
  }
}

variable "name" {
  description = "The start of every resource's name. Deployments that watch the same subscription need different names."
  type        = string
  default     = "rbac-reconciler"
  nullable    = false

  validation {
    condition     = can(regex("^[a-z](-?[a-z0-9])+$", var.name)) && length(var.name) >= 3 && length(var.name) <= 17
    error_message = "Use 3 to 17 lower-case letters, digits and single hyphens, starting with a letter."
  }
}

variable "tags" {
  description = "Tags for every resource that takes them."
  type        = map(string)
  default     = {}
  nullable    = false
}
