//! The fields of a rule document in MongoDB. The verdict's own field is a setting.

use mongodb::bson::raw::{CStr, cstr};

/// MongoDB's own key.
pub const ID: &CStr = cstr!("_id");
/// The OEM's id for the dealer.
pub const DEALER_ID: &CStr = cstr!("dealer_id");
/// The base model, as the app spells it.
pub const MODEL_KEY: &CStr = cstr!("model_key");
/// Always `OPTION_CODE` on the documents that a sync owns.
pub const ATTRIBUTE_TYPE: &CStr = cstr!("attribute_type");
/// The option code.
pub const ATTRIBUTE_CODE: &CStr = cstr!("attribute_code");
/// The run that last wrote the document.
pub const BATCH_ID: &CStr = cstr!("sync_batch_id");
/// The market that the document belongs to.
pub const OWNER: &CStr = cstr!("sync_owner");
/// The app sets this when a dealer edits the rule.
pub const LOCK: &CStr = cstr!("isDealerSet");

/// The unique index, in order.
pub const KEY: [&CStr; 4] = [DEALER_ID, MODEL_KEY, ATTRIBUTE_TYPE, ATTRIBUTE_CODE];
/// The names that the verdict's field cannot take.
pub const RESERVED: [&CStr; 8] = [ID, DEALER_ID, MODEL_KEY, ATTRIBUTE_TYPE, ATTRIBUTE_CODE, BATCH_ID, OWNER, LOCK];
