changes:
- insert: tickets
  values:
    id: {$new: tickets}
    user_id: 1
    title: Late
    link: {$new: link}
    code: {$regex: ^\d+$}
    amount: 130
    due: {$from_now: {days: 7}}
    visit: {$from_now: {days: 1, at: '09:00'}}
    opened: {$from_now: {}}
    tag: null
- insert: notes
  values:
    ticket_id: {$new: tickets}
    body: {$text: [See T-, {$new: tickets}, ', one of 3.']}
    data:
      sku: price_1NqX8z2eZvKYlo2C
      ticket: {$new: tickets}
      until: {$from_now: {hours: 2}}
- insert: '@files'
  values:
    path: {$text: [{$new: link}, .txt]}
    content: Paid 13
- insert: '@http'
  values:
    method: POST
    path: /v1/refunds
    query: null
    body: {amount: '130', ticket: {$new: tickets}}
    status: 200
    host: null
- insert: '@mail'
  values:
    to: ada@example.com
    subject: Hello
    body:
      $text:
      - "Open https://example.com/t?key="
      - {$new: link}
      - " by "
      - {$from_now: {days: 7}}
      - ".\n"
      - "Sent at "
      - {$regex: '[\d:.]+'}
      - ", (c) "
      - {$regex: \d\d\d\d}
    from: desk@example.com
    reply_to: null
    html: null
    attachments: null
