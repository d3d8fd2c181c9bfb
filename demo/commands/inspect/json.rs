//! A module's description for scripts.

use serde_json::{Value, json};
use softlane::reflect::{Binding, EntryPoint, Reflection, StageVariable, Type};

use super::{default_value, innermost};

pub fn module(module: &Reflection, entry_points: &[&EntryPoint]) -> Value {
    let constants = module.spec_constants.iter().map(|constant| {
        // An infinity or a NaN stays a string.
        let default = default_value(constant);
        let default = default.parse().unwrap_or(Value::String(default));
        json!({"id": constant.id, "name": constant.name, "type": constant.ty.to_string(), "default": default})
    });
    json!({
        "version": format!("{}.{}", module.version.0, module.version.1),
        "capabilities": module.capabilities,
        "extensions": module.extensions,
        "spec_constants": Value::from_iter(constants),
        "entry_points": Value::from_iter(entry_points.iter().map(|entry| entry_point(entry))),
    })
}

fn entry_point(entry: &EntryPoint) -> Value {
    let push_constants = entry.push_constants.as_ref();
    json!({
        "name": entry.name,
        "stage": entry.stage.to_string(),
        "workgroup_size": entry.workgroup_size,
        "bindings": Value::from_iter(entry.bindings.iter().map(binding)),
        "push_constants": push_constants.map(|block| typed(json!({"name": block.name}), &block.ty)),
        "inputs": Value::from_iter(entry.inputs.iter().map(stage_variable)),
        "outputs": Value::from_iter(entry.outputs.iter().map(stage_variable)),
        "runnable": entry.refusal.is_none(),
        "refusal": entry.refusal.as_ref().map(ToString::to_string),
    })
}

fn binding(variable: &Binding) -> Value {
    let fields = json!({
        "set": variable.set,
        "binding": variable.binding,
        "name": variable.name,
        "descriptor_type": variable.descriptor_type.to_string(),
        "count": variable.count,
        "writable": variable.writable,
    });
    typed(fields, &variable.ty)
}

fn stage_variable(variable: &StageVariable) -> Value {
    json!({
        "name": variable.name,
        "location": variable.location,
        "built_in": variable.built_in,
        "type": variable.ty.to_string(),
    })
}

/// Adds a type and its layout to an object.
fn typed(mut object: Value, ty: &Type) -> Value {
    object["type"] = ty.to_string().into();
    let (inner, strides) = innermost(ty);
    if !strides.is_empty() {
        object["array_strides"] = strides.into();
    }
    match inner {
        Type::Matrix { stride, row_major, .. } => {
            object["matrix_stride"] = json!(stride);
            object["row_major"] = json!(row_major);
        }
        Type::Struct { members, size, .. } => {
            object["size"] = json!(size);
            let members =
                members.iter().map(|m| typed(json!({"name": m.name, "offset": m.offset}), &m.ty));
            object["members"] = members.collect();
        }
        _ => {}
    }
    object
}
