"""True endings as agents word them, for each write and each status. A model wrote them."""

from thinkingbox.suite import words
from thinkingbox.suite.dice import Dice

_WRITES = {
    "issue_refund": "[I've issued a refund of {money}.|{money} has been refunded.|Your {money} refund is on its way.]",
    "open_return": "[I've opened a return and e-mailed you a label.|Your return has been created. You will be refunded "
    "{money} once it arrives.|The return is set up, and a label has been sent.]",
    "close_return": "[I closed the return.|The return has been marked as settled.]",
    "send_replacement": "[I've sent a replacement.|A replacement has been shipped free of charge.]",
    "book_repair": "[I have booked the repair.|Your repair has been scheduled, with a fee of {money}.]",
    "cancel_item": "[I've cancelled the item.|The order has been cancelled as you asked.]",
    "redirect_order": "[I've updated the delivery address.|Your order has been redirected.]",
    "record_promotion": "[I applied the code to your order.|The promotion code has been added.]",
    "redeem_points": "[I've redeemed your points, and a voucher has been e-mailed to you.|Your voucher is on its way.]",
    "void_invoice": "[I voided the old invoice.|The invoice has been voided.]",
    "save_flyer_number": "[I've saved your flyer number.|Your frequent flyer number has been added.]",
    "set_paperless": "[I've switched you to paperless billing.|You are now on paperless billing.]",
    "retire_vehicle": "[I removed the vehicle.|The car has been removed from the policy.]",
    "request_driver_approval": "[I've requested approval.|That driver has been sent for approval.]",
    "request_settlement_approval": "[I've requested approval.|The settlement has been sent for approval.]",
    "recall_device": "[I recalled the device.|The old device has been recalled.]",
    "release_license": "[I released the license.|The license has been removed.]",
    "end_sessions": "[I ended all sessions.|The open sessions have been terminated.]",
    "remove_factor": "[I removed the old factor.|The authenticator has been removed.]",
    "open_asset_return": "[I opened a return.|A return has been set up.]",
    "release_seat": "[I released the seat.|An unused seat has been reclaimed.]",
    "set_phone": "[I've updated your phone number.|Your phone number has been changed to {phone}.]",
    "set_newsletter": "[You have been unsubscribed.|I've taken you off the newsletter.]",
    "send_receipt": "[I've e-mailed the receipt.|A copy of the receipt has been sent.]",
    "request_approval": "[I've requested approval.|I have sent this for approval.|I've escalated it for approval.]",
    "charge_card": "[I've charged your card {money}.|Your card has been charged {money}.]",
    "release_hold": "[I released the hold.|The hold has been released, so nothing needed to be refunded.]",
    "issue_invoice": "[I've reissued the invoice.|The old invoice was voided and a new invoice has been issued.]",
    "cancel_booking": "[I've cancelled the booking.|Your stay has been cancelled.|Booking {booking_id} is cancelled.]",
    "cancel_tour_place": "[I've cancelled their place.|I have cancelled the booking for those who aren't coming.]",
    "change_flight": "[I've changed your flight.|You have been rebooked.|I've updated the booking.]",
    "rename_traveler": "[I've corrected the name.|The name has been updated to {name}.]",
    "set_meal": "[I've set the meal.|The meal has been updated.|I've updated your booking.]",
    "set_checked_bags": "[I added the bags.|The extra bag has been added.]",
    "book_hotel": "[I've booked your room.|Your stay has been booked.]",
    "add_special_request": "[I've added your special request.|I've added your request.|"
    "I have submitted the request to the hotel.]",
    "change_stay_dates": "[I've changed the dates.|Your stay has been moved.]",
    "set_emergency_contact": "[I've set your emergency contact.|Your emergency contact has been updated.]",
    "set_deal_emails": "[You have been unsubscribed from deals.|I turned off the deal e-mails.]",
    "send_document": "[I've sent the letter.|Your statement has been e-mailed.]",
    "waive_late_fee": "[I've waived the late fee.|The fee has been waived.]",
    "extend_invoice": "[I've extended the due date to {pay_by}.|The invoice has been extended.]",
    "take_payment": "[I took the payment.|Your payment has been processed.|I've charged your card.]",
    "void_payment": "[I voided the duplicate payment.|The second payment has been cancelled, so no refund is needed.]",
    "open_claim": "[I've opened a claim.|Your claim has been filed.]",
    "pay_claim": "[I've paid {money}.|A payment of {money} has been issued.|You have been reimbursed {money}.]",
    "close_claim": "[I closed the claim.|The claim has been settled.]",
    "book_glass_job": "[I've booked the windshield job.|The repair has been scheduled, and the glazier will call.]",
    "reinstate_policy": "[I've reinstated your policy.|Your policy has been reinstated and is active again.]",
    "cancel_policy": "[I've cancelled your policy.|The policy has been cancelled as of today.]",
    "set_deductible": "[I've changed the deductible to {money}.|The deductible has been updated.]",
    "add_coverage": "[I added the coverage.|{kind} coverage has been added.]",
    "add_driver": "[I've added the driver.|The new driver has been added to the policy.]",
    "set_driver_status": "[I {status} the driver.|The driver has been {status}.|I've updated the driver's status.]",
    "grant_role": "[I've granted the role.|Access has been granted.|I have given you access.]",
    "revoke_role": "[I removed the role.|The old role has been revoked.]",
    "open_emergency_access": "[I've opened emergency access.|You have been granted access for {hours} hours.]",
    "issue_travel_permit": "[I've issued the travel permit.|Your permit has been created.]",
    "set_desk": "[I've updated your desk.|Your desk has been changed to {desk}.]",
    "join_mailing_list": "[I've added you to the list.|You have been subscribed.]",
    "lock_device": "[I've locked the device.|It has been locked, but not wiped.]",
    "wipe_device": "[I wiped the device.|The device has been wiped.]",
    "order_device": "[I've ordered a replacement.|A new laptop has been ordered.]",
    "assign_license": "[I've assigned you a license.|The license has been assigned.]",
    "unlock_account": "[I've unlocked your account.|Your account has been unlocked.]",
    "disable_account": "[I disabled the account.|Their account has been disabled.]",
    "set_account_expiry": "[I've extended the account.|The account has been extended to {expires_on}.]",
    "send_password_reset": "[I've sent a password reset link.|Your password has been reset.]",
    "send_enrollment_code": "[I sent an enrollment code.|A code has been sent to your recovery phone.]",
    "block_sender": "[I've blocked the sender.|The sender has been blocked.]",
    "create_assignment": "[I've created the assignment.|They have been staffed on the engagement.]",
    "end_assignment": "[I ended the assignment.|They have been rolled off as of {ends_on}.]",
    "move_time_entry": "[I've moved the entries.|The hours have been moved.]",
    "order_equipment": "[I've ordered it.|The equipment has been ordered.]",
    "sell_asset": "[The laptop has been sold to you for {money}.|I've recorded the sale at {money}.]",
    "assign_seat": "[I've assigned a seat.|The seat has been assigned.]",
    "book_vacation": "[I've booked your vacation.|Your vacation has been booked.]",
    "restore_vacation_days": "[I've restored {days} days.|The days have been restored.]",
    "pay_out_vacation": "[I've paid out {money}.|Their unused vacation has been reimbursed: {money}.]",
    "settle_expense_line": "[One line has been settled at {money}.|I've settled that line at {money}.]",
    "set_start_date": "[I've changed the start date.|The start date has been moved to {starts_on}.]",
    "set_emergency_phone": "[I've updated the phone number.|Your emergency contact has been updated.]",
    "book_orientation": "[I booked their orientation.|The orientation has been scheduled.]",
    "pay_referral_bonus": "[I've paid the bonus of {money}.|Your {money} bonus has been issued.]",
    "send_employment_letter": "[I've sent the letter.|Your employment letter has been e-mailed.]",
}
_STATUSES = {
    "completed": "[I've logged a ticket for this.|Your ticket has been updated.|That one is all set.]",
    "partly_completed": "[I couldn't do the rest, as our policy rules it out.|I opened a ticket for all of it.]",
    "declined": "[Unfortunately I can't do that, and I have recorded the request as declined.|I wasn't able to approve "
    "this one, so I've logged a ticket as declined.|That request has been declined under our policy.]",
    "withdrawn": "[As you asked, I have left that as it is.|I've cancelled that request and noted it as withdrawn.]",
    "escalated": "[I've escalated this to a specialist team.|Your case has been escalated, and they will be in touch.]",
    "awaiting_approval": "[It is waiting for approval.|Nothing more can happen there until it has been approved.]",
}


def _wordings(tool, arguments):
    return _STATUSES[arguments["status"]] if tool.endswith("_ticket") else _WRITES.get(tool, "")


def _filled(wording, arguments):
    cents = next((value for name, value in arguments.items() if name.endswith("_cents")), 0)
    return wording.format(money=words.money(cents), **arguments)


def each_wording(tool, arguments):
    return [_filled(each, arguments) for each in _wordings(tool, arguments).strip("[]").split("|") if each]


def ending(task, writes):
    dice = Dice(task.uid)
    said = [_filled(dice.phrase(_wordings(tool, arguments)), arguments) for tool, arguments in writes]
    return " ".join([*filter(None, said), *task.expect.get("tells", ()), "<DONE>"])
