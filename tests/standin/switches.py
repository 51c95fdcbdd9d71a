"""How the stand-in behaves. Many of these are not known for certain, so the product must survive either value."""

from datetime import timedelta


class Switches:
    enforce_permissions = False
    each_list_needs_its_own_action = False  # else roleAssignments/read opens PIM, and anyone sees their permissions
    gets_roles_of_narrower_scopes = False  # else a GET finds a role only where a list has it
    pim_licensed = True
    graph_allowed = True
    writes_need_multi_factor = False  # of a person

    page_size = None  # None: one page, however long
    empty_first_page = False  # every list starts with an empty page that has a link

    conflict_names_id = True  # a 409 names the existing assignment, as newer replies do
    conditions_allow_twins = False  # two different conditions may hold one grant
    omitted_condition_is_dropped = True
    read_only_lock_blocks_put = True
    protects_last_owner = True
    assignment_limit = 5000  # per subscription
    management_group_list_covers_children = False

    unfiltered_pim_covers_children = True
    pim_lists_ordinary_assignments = True
    pim_prefixes_scope = False  # "/providers/Microsoft.Subscription" in front, as in the API's own example
    pim_minimum_duration = timedelta(0)  # five minutes on Azure, which Terraform would wait out

    activity_log_lag = timedelta(0)  # or seconds
    activity_log_keeps_failed_body = True
    activity_log_pascal_case = True  # "PrincipalId" rather than "principalId" in the request body

    graph_returns_soft_deleted = False
    get_by_ids_select = "honoured"  # or "ignored", or "refused"
