openapi: 3.1.0
info:
  title: rbac-reconciler
  version: "1"
  description: No route changes Azure. Later releases may add fields.
servers:
  - url: https://{app}.azurewebsites.net/api
    variables:
      app: { default: reconciler }
security:
  - functionKey: []
paths:
  /scans:
    post:
      summary: Queue a scan of everything that is watched, or of some scopes
      parameters:
        - $ref: "#/components/parameters/scope"
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                scope: { type: string }
                scopes: { type: array, items: { type: string } }
      responses:
        "202":
          description: Queued
          headers:
            Location: { schema: { type: string } }
          content: { application/json: { schema: { $ref: "#/components/schemas/Accepted" } } }
        default: { $ref: "#/components/responses/Problem" }
  /scans/{id}:
    get:
      summary: The status of a scan from the last seven days
      parameters:
        - $ref: "#/components/parameters/id"
      responses:
        "200":
          description: The status
          content: { application/json: { schema: { $ref: "#/components/schemas/Scan" } } }
        default: { $ref: "#/components/responses/Problem" }
  /findings:
    get:
      summary: Recorded findings, in the order of their ids
      parameters:
        - { name: status, in: query, description: "Any of pending, open and resolved, comma-separated; or all", schema: { type: string, default: open } }
        - $ref: "#/components/parameters/kind"
        - $ref: "#/components/parameters/severity"
        - $ref: "#/components/parameters/role"
        - $ref: "#/components/parameters/principal"
        - $ref: "#/components/parameters/created_by"
        - $ref: "#/components/parameters/stack"
        - $ref: "#/components/parameters/team"
        - $ref: "#/components/parameters/scope"
        - $ref: "#/components/parameters/state"
        - $ref: "#/components/parameters/inherited"
        - { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 1000, default: 100 } }
        - { name: after, in: query, description: The last id of the page before, schema: { type: string } }
      responses:
        "200":
          description: One page
          content: { application/json: { schema: { $ref: "#/components/schemas/Page" } } }
        default: { $ref: "#/components/responses/Problem" }
  /findings/{id}:
    get:
      summary: One finding
      parameters:
        - $ref: "#/components/parameters/id"
      responses:
        "200":
          description: The finding and its history
          content: { application/json: { schema: { $ref: "#/components/schemas/Record" } } }
        default: { $ref: "#/components/responses/Problem" }
  /report:
    get:
      summary: The report of what is recorded, as HTML by default
      parameters:
        - $ref: "#/components/parameters/format"
        - $ref: "#/components/parameters/kind"
        - $ref: "#/components/parameters/severity"
        - $ref: "#/components/parameters/role"
        - $ref: "#/components/parameters/principal"
        - $ref: "#/components/parameters/created_by"
        - $ref: "#/components/parameters/stack"
        - $ref: "#/components/parameters/team"
        - $ref: "#/components/parameters/scope"
        - $ref: "#/components/parameters/state"
        - $ref: "#/components/parameters/inherited"
      responses:
        "200": { $ref: "#/components/responses/Report" }
        default: { $ref: "#/components/responses/Problem" }
  /access:
    get:
      summary: Every assignment and eligibility that reaches the scopes, with its owner
      parameters:
        - { name: format, in: query, schema: { enum: [json, csv, html] } }
        - { name: can_grant, in: query, schema: { type: boolean } }
        - { name: guests, in: query, description: Also those in groups, schema: { type: boolean } }
        - { name: disabled, in: query, description: Also those in groups, schema: { type: boolean } }
        - { name: changed_since, in: query, description: "A day, or a time ago such as 90d", schema: { type: string } }
        - { name: expand_groups, in: query, schema: { type: boolean } }
        - $ref: "#/components/parameters/kind"
        - $ref: "#/components/parameters/severity"
        - $ref: "#/components/parameters/role"
        - $ref: "#/components/parameters/principal"
        - $ref: "#/components/parameters/created_by"
        - $ref: "#/components/parameters/stack"
        - $ref: "#/components/parameters/team"
        - $ref: "#/components/parameters/scope"
        - $ref: "#/components/parameters/state"
      responses:
        "200":
          description: The rows. With one `principal`, also what to do to take its access away
          content: { application/json: { schema: { $ref: "#/components/schemas/Access" } }, text/csv: {}, text/html: {} }
        default: { $ref: "#/components/responses/Problem" }
  /history:
    get:
      summary: What has happened to findings
      parameters:
        - { name: format, in: query, schema: { enum: [json, csv] } }
        - { name: since, in: query, description: "A day, or a time ago such as 90d", schema: { type: string } }
        - { name: until, in: query, description: The last day that counts, schema: { type: string } }
        - $ref: "#/components/parameters/kind"
        - $ref: "#/components/parameters/severity"
        - $ref: "#/components/parameters/role"
        - $ref: "#/components/parameters/principal"
        - $ref: "#/components/parameters/created_by"
        - $ref: "#/components/parameters/stack"
        - $ref: "#/components/parameters/team"
        - $ref: "#/components/parameters/scope"
        - $ref: "#/components/parameters/state"
      responses:
        "200":
          description: The events, oldest first
          content: { application/json: { schema: { $ref: "#/components/schemas/Events" } }, text/csv: {} }
        default: { $ref: "#/components/responses/Problem" }
  /health:
    get:
      summary: Whether the last full scan is recent and complete, and alerts get through
      responses:
        "200":
          description: Healthy. Otherwise a 503 problem has the same fields.
          content: { application/json: { schema: { $ref: "#/components/schemas/Health" } } }
        default: { $ref: "#/components/responses/Problem" }
  /doctor:
    get:
      summary: Try each permission, source and channel
      responses:
        "200":
          description: The checks, failed ones too
          content: { application/json: { schema: { $ref: "#/components/schemas/Doctor" } } }
        default: { $ref: "#/components/responses/Problem" }
  /check:
    post:
      summary: Review a plan, which is neither stored nor logged
      parameters:
        - $ref: "#/components/parameters/format"
      requestBody:
        required: true
        description: The output of `terraform show -json PLAN`
        content: { application/json: { schema: { type: object } } }
      responses:
        "200": { $ref: "#/components/responses/Report" }
        default: { $ref: "#/components/responses/Problem" }
  /explain:
    post:
      summary: Explain a failed apply from its log, which is neither stored nor logged
      parameters:
        - $ref: "#/components/parameters/format"
      requestBody:
        required: true
        content:
          text/plain: { schema: { type: string } }
          application/json:
            schema:
              type: object
              required: [log]
              properties:
                log: { type: string }
                plan: { type: object }
      responses:
        "200": { $ref: "#/components/responses/Report" }
        default: { $ref: "#/components/responses/Problem" }
  /view:
    get:
      summary: The report as a page, for readers and approvers. It takes the filters of /report
      security: [{ signIn: [] }]
      parameters:
        - { name: finding, in: query, description: The one to open, schema: { type: string } }
        - { name: then, in: query, description: Puts the cursor in its form, schema: { enum: [acknowledge] } }
      responses:
        "200": { description: The page, content: { text/html: {} } }
        "302": { description: To sign-in }
        default: { $ref: "#/components/responses/Problem" }
  /view/access:
    get:
      summary: /access as a page, for readers and approvers. It takes the same parameters
      security: [{ signIn: [] }]
      parameters:
        - { name: ask, in: query, description: Shows only the form and reads nothing, schema: { type: boolean } }
      responses:
        "200": { description: The page, content: { text/html: {} } }
        "302": { description: To sign-in }
        default: { $ref: "#/components/responses/Problem" }
  /view/findings/{id}:
    get:
      summary: One open finding, for the page's own script. Its form may change with any release
      security: [{ signIn: [] }]
      parameters:
        - $ref: "#/components/parameters/id"
      responses:
        "200": { description: The finding, content: { application/json: {} } }
        default: { $ref: "#/components/responses/Problem" }
  /findings/{id}/ack:
    post:
      summary: Acknowledge a finding, as an approver. It replaces the acknowledgement in force
      security: [{ signIn: [] }]
      parameters:
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/version"
      requestBody: { $ref: "#/components/requestBodies/Decision" }
      responses:
        "200": { description: "format_version, id, and acknowledgement (until, reason, by, at)", content: { application/json: {} } }
        default: { $ref: "#/components/responses/Problem" }
    delete:
      summary: Withdraw its acknowledgement, as an approver
      security: [{ signIn: [] }]
      parameters:
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/version"
      requestBody: { $ref: "#/components/requestBodies/Withdrawal" }
      responses:
        "200": { description: "format_version, id, and a null acknowledgement", content: { application/json: {} } }
        default: { $ref: "#/components/responses/Problem" }
  /findings/{id}/removal:
    post:
      summary: Schedule or put off its removal, as an approver, where the settings opt in
      security: [{ signIn: [] }]
      parameters:
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/version"
      requestBody: { $ref: "#/components/requestBodies/Decision" }
      responses:
        "200": { description: "format_version, id, and detail", content: { application/json: {} } }
        default: { $ref: "#/components/responses/Problem" }
    delete:
      summary: Cancel its scheduled removal, as an approver
      security: [{ signIn: [] }]
      parameters:
        - $ref: "#/components/parameters/id"
        - $ref: "#/components/parameters/version"
      requestBody: { $ref: "#/components/requestBodies/Withdrawal" }
      responses:
        "200": { description: "format_version, id, and detail", content: { application/json: {} } }
        default: { $ref: "#/components/responses/Problem" }
components:
  requestBodies:
    Decision:
      required: true
      content:
        application/json:
          schema:
            type: object
            required: [reason, until]
            additionalProperties: false
            properties:
              reason: { type: string, maxLength: 1000 }
              until: { type: string, description: "The last day, or a time from now such as 30d" }
              over_a_year: { type: boolean, description: Confirms an `until` that is more than a year away }
    Withdrawal:
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            properties:
              reason: { type: string, maxLength: 1000 }
  securitySchemes:
    signIn: { type: http, scheme: bearer, description: "App Service authentication: its cookie, or an Entra token for the app" }
    functionKey: { type: apiKey, in: header, name: x-functions-key }
  parameters:
    id: { name: id, in: path, required: true, schema: { type: string } }
    version: { name: If-Match, in: header, description: "Sent by the page. The answer is 412 if the finding or a decision has changed since", schema: { type: string } }
    kind: { name: kind, in: query, explode: false, schema: { type: array, items: { $ref: "#/components/schemas/Kind" } } }
    severity: { name: severity, in: query, description: This one and worse, schema: { $ref: "#/components/schemas/Severity" } }
    scope: { name: scope, in: query, explode: false, description: "At or below these, by id or name", schema: { type: array, items: { type: string } } }
    role: { name: role, in: query, explode: false, description: Ids or names, schema: { type: array, items: { type: string } } }
    principal: { name: principal, in: query, explode: false, description: Ids or names, schema: { type: array, items: { type: string } } }
    created_by: { name: created_by, in: query, explode: false, description: Ids or names, schema: { type: array, items: { type: string } } }
    stack: { name: stack, in: query, explode: false, description: "States that own it or likely should, by name or pattern", schema: { type: array, items: { type: string } } }
    team: { name: team, in: query, explode: false, description: "Names of teams, or none", schema: { type: array, items: { type: string } } }
    state: { name: state, in: query, explode: false, description: Patterns of state names, schema: { type: array, items: { type: string } } }
    inherited: { name: inherited, in: query, description: Also what `scope` inherits from above, schema: { type: boolean } }
    format: { name: format, in: query, schema: { enum: [json, html, markdown, csv, hcl] } }
  responses:
    Report:
      description: The report, with or without findings
      headers:
        X-Evidence: { schema: { enum: [complete, partial] } }
      content:
        application/json: { schema: { $ref: "#/components/schemas/Report" } }
        text/html: {}
        text/markdown: {}
        text/csv: {}
        text/plain: {}
    Problem:
      description: What went wrong
      content:
        application/problem+json:
          schema:
            type: object
            properties:
              type: { type: string }
              title: { type: string }
              status: { type: integer }
              detail: { type: string }
              field: { type: string, description: The parameter or member that is at fault }
  schemas:
    Kind:
      enum: [replaced, blocks-create, redundant, bypasses-pim, double-claim, unmanaged, orphaned, missing, altered, role-altered, role-missing, role-unmanaged, needless-replace, missing-move, malformed-scope, apply-error]
    Severity:
      enum: [critical, high, medium, low]
    Text: { type: [string, "null"] }
    Time: { type: [string, "null"], format: date-time }
    Texts: { type: array, items: { type: string } }
    Gaps:
      type: array
      items:
        type: object
        properties:
          subject: { type: string }
          reason: { type: string }
          transient: { type: boolean }
    Accepted:
      type: object
      properties:
        format_version: { const: 1 }
        id: { type: string }
        status_url: { type: string }
    Scan:
      type: object
      properties:
        format_version: { const: 1 }
        id: { type: string }
        status: { enum: [queued, running, done] }
        complete: { type: boolean, description: Done with nothing left unread }
        requested_at: { $ref: "#/components/schemas/Time" }
        scopes: { $ref: "#/components/schemas/Texts" }
        targets: { type: integer }
        scanned: { type: integer }
        open_findings: { type: integer }
        gaps: { $ref: "#/components/schemas/Gaps" }
    Page:
      type: object
      properties:
        format_version: { const: 1 }
        complete: { type: boolean }
        gaps: { $ref: "#/components/schemas/Gaps" }
        filter: { $ref: "#/components/schemas/Text" }
        total: { type: integer }
        findings: { type: array, items: { $ref: "#/components/schemas/Record" } }
        inherited: { $ref: "#/components/schemas/Texts", description: The ids of findings that are left out because they lie above `scope` }
        next: { $ref: "#/components/schemas/Text" }
    Access:
      type: object
      properties:
        format_version: { const: 1 }
        generated_at: { $ref: "#/components/schemas/Time" }
        complete: { type: boolean }
        filter: { $ref: "#/components/schemas/Text" }
        changed_since: { $ref: "#/components/schemas/Time" }
        scopes: { $ref: "#/components/schemas/Texts" }
        gaps: { $ref: "#/components/schemas/Gaps" }
        not_read: { $ref: "#/components/schemas/Gaps" }
        offboarding: { type: array, description: "title, items, commands (each as its words)", items: { type: object } }
        access:
          type: array
          description: >-
            A finding's fields for the scope, role, principal and creator, and: inherited, through (the groups), access
            (standing, time-bound, activated or eligible), owned_by, owner, addresses, states, exemption, finding,
            changed_on, changed_by, changed_by_name
          items: { type: object }
    Events:
      type: object
      properties:
        format_version: { const: 1 }
        complete: { type: boolean }
        since: { $ref: "#/components/schemas/Time" }
        until: { $ref: "#/components/schemas/Time" }
        filter: { $ref: "#/components/schemas/Text" }
        gaps: { $ref: "#/components/schemas/Gaps" }
        notes: { $ref: "#/components/schemas/Texts" }
        events: { type: array, description: "at, finding, event, by, detail, and the finding's main fields", items: { type: object } }
    Health:
      type: object
      properties:
        format_version: { const: 1 }
        healthy: { type: boolean }
        oldest_reading: { $ref: "#/components/schemas/Time" }
        gaps: { $ref: "#/components/schemas/Gaps" }
    Doctor:
      type: object
      properties:
        format_version: { const: 1 }
        healthy: { type: boolean }
        checks:
          type: array
          items:
            type: object
            properties:
              name: { type: string }
              status: { enum: [ok, warning, failed] }
              detail: { type: string }
              fix: { $ref: "#/components/schemas/Text" }
    Report:
      type: object
      properties:
        format_version: { const: 1 }
        command: { enum: [scan, check, explain, ledger] }
        generated_at: { $ref: "#/components/schemas/Time" }
        complete: { type: boolean, description: False where there are gaps }
        counts: { type: object, description: "assignments, managed, owned_elsewhere, pending, not_judged" }
        findings: { type: array, description: Worst first, items: { $ref: "#/components/schemas/Finding" } }
        filter: { $ref: "#/components/schemas/Text", description: What narrows the findings that are listed }
        narrowed_to: { $ref: "#/components/schemas/Text", description: What narrows the scan itself }
        baseline: { type: [object, "null"], description: "With `scan --baseline`: new (by id), known, fixed" }
        acknowledged: { type: object, description: "By finding id: until, reason, by, at" }
        scheduled: { type: object, description: "Removals by finding id: due, reason, by, at" }
        teams: { type: array, description: "team, assignments, owned", items: { type: object } }
        pending: { type: array, items: { $ref: "#/components/schemas/Finding" } }
        gaps: { $ref: "#/components/schemas/Gaps" }
        not_read: { $ref: "#/components/schemas/Gaps" }
        not_judged: { $ref: "#/components/schemas/Gaps" }
        taken_away: { type: array, description: "What a plan takes away: address, scope, role, principal, how", items: { type: object } }
        notes: { $ref: "#/components/schemas/Texts" }
        scopes: { type: array, description: What was read in each, items: { type: object } }
        states: { type: array, description: "Each state's name, status, serial and lock", items: { type: object } }
        quotas: { type: array, description: "scope, used, limit, reclaimable, savings, is_assumed", items: { type: object } }
        trend: { type: array, description: "[day, open findings, managed, assignments]", items: { type: array } }
        partial_days: { $ref: "#/components/schemas/Texts", description: The days of the trend on which not everything was read }
        portal: { type: string, description: The portal of this cloud }
        first_seen: { type: object, description: By finding id }
        acknowledged_until: { type: object, description: By finding id }
    Record:
      allOf:
        - $ref: "#/components/schemas/Finding"
        - $ref: "#/components/schemas/History"
    History:
      type: object
      properties:
        status: { enum: [pending, open, resolved] }
        first_seen: { $ref: "#/components/schemas/Time" }
        last_seen: { $ref: "#/components/schemas/Time" }
        opened_at: { $ref: "#/components/schemas/Time" }
        changed_at: { $ref: "#/components/schemas/Time" }
        resolved_at: { $ref: "#/components/schemas/Time" }
        backlog: { type: boolean, description: Found by its scope's first scan }
        superseded_by: { $ref: "#/components/schemas/Text", description: The finding that it turned into }
        once_claimed: { type: boolean }
        in_doubt: { type: boolean, description: "It was certain, and the latest scan could not confirm it" }
        ending: { type: [object, "null"], description: "Why it was resolved: event (adopted, gone, exempted, owned-elsewhere, mended), detail, by" }
        acknowledged: { type: [object, "null"], description: "until, reason, by, at" }
        scheduled: { type: [object, "null"], description: "Its removal: due, reason, by, at" }
    Finding:
      type: object
      properties:
        id: { type: string }
        kind: { $ref: "#/components/schemas/Kind" }
        severity: { $ref: "#/components/schemas/Severity" }
        certain: { type: boolean }
        reason: { type: string }
        addresses: { $ref: "#/components/schemas/Texts" }
        states: { $ref: "#/components/schemas/Texts", description: The state of each address; empty for one of a plan or log }
        assignment_id: { $ref: "#/components/schemas/Text", description: The live assignment or PIM schedule }
        import_id: { $ref: "#/components/schemas/Text", description: Null where an import is the wrong fix }
        scope: { type: string }
        role_id: { type: string }
        role_name: { $ref: "#/components/schemas/Text" }
        role_can_grant: { type: [boolean, "null"] }
        principal_id: { type: string }
        principal_name: { $ref: "#/components/schemas/Text" }
        principal_type: { $ref: "#/components/schemas/Text" }
        description: { $ref: "#/components/schemas/Text" }
        condition: { $ref: "#/components/schemas/Text" }
        created_on: { $ref: "#/components/schemas/Time" }
        created_by: { $ref: "#/components/schemas/Text" }
        created_by_name: { $ref: "#/components/schemas/Text" }
        created_by_type: { $ref: "#/components/schemas/Text" }
        related: { type: [object, "null"], description: "The assignment that the state has, the wider assignment, or the eligibility" }
        causes: { $ref: "#/components/schemas/Texts", description: Of a needless replacement }
        source: { type: [object, "null"], description: The file and line that a log names }
        likely_stack: { $ref: "#/components/schemas/Text", description: The state that it most likely belongs in }
        likely_stack_reason: { $ref: "#/components/schemas/Text", description: "Why that one, or why none" }
        root_name: { $ref: "#/components/schemas/Text", description: The name of its subscription or management group }
        ends: { type: [string, "null"], format: date-time, description: When PIM ends it }
        team: { $ref: "#/components/schemas/Text" }
        missing_state: { $ref: "#/components/schemas/Text", description: Why a state that was not given probably holds it }
        role_permissions: { type: [array, "null"], description: "What its role allows, if that is a custom role" }
        custom_role: { type: [object, "null"], description: "For a finding about a role, what was added and taken away" }
        holders: { type: array, description: "For a finding about a role, who holds it where" }
        template_sign: { $ref: "#/components/schemas/Text", description: What suggests that a template has it }
        sign_in_name: { $ref: "#/components/schemas/Text" }
        account_enabled: { type: [boolean, "null"] }
        is_guest: { type: [boolean, "null"] }
        advice: { $ref: "#/components/schemas/Text", description: What else gives this access }
        protected: { $ref: "#/components/schemas/Text", description: Why it is never changed }
        pending: { $ref: "#/components/schemas/Text", description: Why it is too early to say }
        fix:
          type: object
          properties:
            summary: { type: string }
            steps:
              type: array
              items:
                type: object
                properties:
                  type: { enum: [hcl, edit, command, note] }
                  title: { type: string }
                  text: { type: string }
                  powershell: { type: string, description: Where it differs from bash }
                  alternative: { type: boolean }
