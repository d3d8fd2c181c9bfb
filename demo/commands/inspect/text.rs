//! A module's description for people.

use std::io::{Result, Write};

use softlane::reflect::{EntryPoint, Reflection, StageVariable, Type};

use super::{default_value, innermost};
use crate::module::list;
use crate::printable;

pub fn module(
    module: &Reflection,
    entry_points: &[&EntryPoint],
    out: &mut dyn Write,
) -> Result<()> {
    writeln!(out, "SPIR-V {}.{}", module.version.0, module.version.1)?;
    writeln!(out, "capabilities: {}", list(&module.capabilities))?;
    writeln!(out, "extensions: {}", list(&module.extensions))?;
    for constant in &module.spec_constants {
        let declaration = declaration(&constant.name, constant.ty);
        let (id, default) = (constant.id, default_value(constant));
        writeln!(out, "specialisation constant {id}: {declaration} = {default}")?;
    }
    entry_points.iter().try_for_each(|entry| entry_point(entry, out))
}

fn entry_point(entry: &EntryPoint, out: &mut dyn Write) -> Result<()> {
    writeln!(out, "\nentry point {} ({})", printable::name(&entry.name), entry.stage)?;
    if let Some([x, y, z]) = entry.workgroup_size {
        writeln!(out, "  workgroup size: {x} x {y} x {z}")?;
    }
    for variable in &entry.bindings {
        let count = match variable.count {
            Some(1) => String::new(),
            Some(count) => format!("[{count}]"),
            None => "[]".to_owned(),
        };
        let access = if variable.writable { "writable" } else { "read-only" };
        let (set, binding, kind) = (variable.set, variable.binding, variable.descriptor_type);
        let declaration = declaration(&variable.name, &variable.ty);
        writeln!(out, "  set {set}, binding {binding}: {declaration}{count} ({kind}, {access})")?;
        members(&variable.ty, 2, out)?;
    }
    if let Some(block) = &entry.push_constants {
        writeln!(out, "  push constants: {}", declaration(&block.name, &block.ty))?;
        members(&block.ty, 2, out)?;
    }
    stage_variables("input", &entry.inputs, out)?;
    stage_variables("output", &entry.outputs, out)?;
    match &entry.refusal {
        None => writeln!(out, "  Softlane can run it."),
        Some(refusal) => writeln!(out, "  Softlane cannot run it: {refusal}"),
    }
}

fn members(ty: &Type, depth: usize, out: &mut dyn Write) -> Result<()> {
    let Type::Struct { members: all, .. } = innermost(ty).0 else { return Ok(()) };
    for member in all {
        let (indent, declaration) = ("  ".repeat(depth), declaration(&member.name, &member.ty));
        write!(out, "{indent}offset {}: {declaration}", member.offset)?;
        let (inner, strides) = innermost(&member.ty);
        for stride in strides {
            write!(out, ", array stride {stride}")?;
        }
        if let Type::Matrix { stride, row_major, .. } = inner {
            write!(out, ", {} stride {stride}", if *row_major { "row" } else { "column" })?;
        }
        writeln!(out)?;
        members(inner, depth + 1, out)?;
    }
    Ok(())
}

fn stage_variables(direction: &str, all: &[StageVariable], out: &mut dyn Write) -> Result<()> {
    for variable in all {
        let location = variable.location.map(|location| format!("location {location}"));
        let place = variable.built_in.clone().or(location).unwrap_or_default();
        writeln!(out, "  {direction} {place}: {}", declaration(&variable.name, &variable.ty))?;
    }
    Ok(())
}

/// `type name`, or just the type if there is no other name.
fn declaration(name: &Option<String>, ty: impl ToString) -> String {
    let ty = ty.to_string();
    let named = name.as_ref().filter(|name| **name != ty).map(|name| format!("{ty} {name}"));
    printable::name(named.unwrap_or(ty))
}
