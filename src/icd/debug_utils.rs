//! Messages about failures, on standard error and through `VK_EXT_debug_utils`.

use std::ffi::{CStr, CString, c_void};
use std::io::Write;
use std::sync::Mutex;

use ash::vk::{
    self, DebugUtilsMessageSeverityFlagsEXT as Severity, DebugUtilsMessageTypeFlagsEXT as Kind,
};

use super::command::{Command, CommandBuffer};
use super::device::Device;
use super::error::{Error, Result};
use super::ffi::{Allocator, Object, Out, Owned, Ref, Shared, Unused, Valid, members};
use super::instance::Instance;
use super::pipeline::Pipeline;
use super::pipeline::object::ShaderObject;
use super::pipeline::shader::ShaderModule;
use super::queue::Queue;
use crate::check::{Labels, Message};
use crate::host::fork::NoFork;
use crate::profile::{self, Id, Note};

/// Tells the user, and the application if there is an instance, that `command` failed.
pub fn report(messengers: Option<&Messengers>, command: &str, error: &Error) {
    say(messengers, (Severity::ERROR, Kind::GENERAL), "Softlane", &format!("{command}: {error}"));
}

/// Tells them of something that works less well than it could.
pub fn warn(messengers: Option<&Messengers>, text: &str) {
    say(messengers, (Severity::WARNING, Kind::PERFORMANCE), "Softlane", text);
}

/// Passes on what checked mode finds, and what shaders print.
pub fn relay(messengers: &Messengers, message: Message) {
    let (class, id, text) = match message {
        Message::Report(kind, text) => {
            ((Severity::ERROR, Kind::VALIDATION), format!("Softlane-{}", kind.name()), text)
        }
        Message::Total(text) => ((Severity::INFO, Kind::GENERAL), "Softlane-total".into(), text),
        Message::Account(text) => ((Severity::INFO, Kind::GENERAL), "Softlane".into(), text),
        Message::Limit(text) => ((Severity::WARNING, Kind::GENERAL), "Softlane".into(), text),
        // The validation layer sends its own as validation messages, so programs listen for those.
        Message::Print(text) => {
            let text = text.strip_suffix('\n').unwrap_or(text);
            write_line(text);
            let class = (Severity::INFO, Kind::GENERAL | Kind::VALIDATION);
            return messengers.send_text(class, "Softlane-DEBUG-PRINTF", text);
        }
    };
    say(Some(messengers), class, &id, text);
}

fn say(messengers: Option<&Messengers>, class: (Severity, Kind), id: &str, text: &str) {
    write_line(&format!("softlane: {text}"));
    messengers.inspect(|messengers| messengers.send_text(class, id, text));
}

fn write_line(text: &str) {
    // Standard error has a process-wide lock.
    let _no_fork = NoFork::enter();
    // One write keeps the line whole. A closed standard error is no reason to fail.
    let _ = std::io::stderr().write_all(format!("{text}\n").as_bytes());
}

/// The messengers of one instance.
#[derive(Default)]
pub struct Messengers(Mutex<Vec<Shared<Messenger>>>);

impl Messengers {
    pub fn add(&self, info: Valid<vk::DebugUtilsMessengerCreateInfoEXT>) -> Shared<Messenger> {
        let messenger = Shared::new(Messenger {
            severities: info.message_severity,
            kinds: info.message_type,
            callback: info.pfn_user_callback,
            user_data: info.p_user_data.expose_provenance(),
        });
        self.0.lock().unwrap().push(messenger.clone());
        messenger
    }

    fn send_text(&self, (severity, kind): (Severity, Kind), id: &str, text: &str) {
        let [id, text] =
            [id, text].map(|it| CString::new(it.replace('\0', "\\0")).unwrap_or_default());
        let data =
            vk::DebugUtilsMessengerCallbackDataEXT::default().message_id_name(&id).message(&text);
        self.send(severity, kind, &data);
    }

    fn send(&self, severity: Severity, kind: Kind, data: &vk::DebugUtilsMessengerCallbackDataEXT) {
        // The lock is not held while the application's code runs.
        let messengers = self.0.lock().map(|list| list.clone()).unwrap_or_default();
        for messenger in messengers {
            if let Some(callback) = messenger.callback
                && messenger.severities.intersects(severity)
                && messenger.kinds.intersects(kind)
            {
                let user_data =
                    std::ptr::with_exposed_provenance_mut::<c_void>(messenger.user_data);
                // SAFETY: the application gave this callback for this use.
                unsafe { callback(severity, kind, data, user_data) };
            }
        }
    }
}

pub struct Messenger {
    severities: Severity,
    kinds: Kind,
    callback: vk::PFN_vkDebugUtilsMessengerCallbackEXT,
    user_data: usize,
}

impl Object for Messenger {
    type Handle = vk::DebugUtilsMessengerEXT;
}

pub fn create_messenger(
    instance: Ref<Instance>,
    info: Valid<vk::DebugUtilsMessengerCreateInfoEXT>,
    _: Allocator,
    out: Out<vk::DebugUtilsMessengerEXT>,
) -> Result<()> {
    out.set(instance.messengers.add(info).into_handle());
    Ok(())
}

pub fn destroy_messenger(instance: Ref<Instance>, messenger: Owned<Messenger>, _: Allocator) {
    if let Some(messenger) = messenger.0 {
        instance.messengers.0.lock().unwrap().retain(|other| other.handle() != messenger.handle());
    }
}

pub fn submit_message(
    instance: Ref<Instance>,
    severity: Severity,
    kind: Kind,
    data: Valid<vk::DebugUtilsMessengerCallbackDataEXT>,
) {
    instance.messengers.send(severity, kind, &data);
}

members! {
    vk::DebugMarkerObjectNameInfoEXT<'a> { name: Option<&'a CStr> = p_object_name }
    vk::DebugMarkerMarkerInfoEXT<'a> { name: Option<&'a CStr> = p_marker_name }
    vk::DebugUtilsObjectNameInfoEXT<'a> { name: Option<&'a CStr> = p_object_name }
    vk::DebugUtilsLabelEXT<'a> { name: Option<&'a CStr> = p_label_name }
}

/// Only the names of code are of use to the driver.
pub fn set_object_name(_: Ref<Device>, info: Valid<vk::DebugUtilsObjectNameInfoEXT>) -> Result<()> {
    let name = info.name().unwrap_or_default().to_string_lossy();
    info.object::<Pipeline>().inspect(|pipeline| pipeline.set_name(&name));
    info.object::<ShaderModule>().inspect(|module| module.set_name(&name));
    info.object::<ShaderObject>().inspect(|object| object.set_name(&name));
    Ok(())
}

pub fn set_marker_name(
    _: Ref<Device>,
    info: Valid<vk::DebugMarkerObjectNameInfoEXT>,
) -> Result<()> {
    let name = info.name().unwrap_or_default().to_string_lossy();
    // SAFETY: the object is alive, and of the type that stands beside it.
    unsafe {
        match info.object_type {
            vk::DebugReportObjectTypeEXT::PIPELINE => {
                _ = Ref::<Pipeline>::of(vk::Handle::from_raw(info.object))
                    .inspect(|it| it.set_name(&name))
            }
            vk::DebugReportObjectTypeEXT::SHADER_MODULE => {
                _ = Ref::<ShaderModule>::of(vk::Handle::from_raw(info.object))
                    .inspect(|it| it.set_name(&name))
            }
            _ => {}
        }
    }
    Ok(())
}

/// Tags and single labels are for layers and debuggers.
pub fn annotate_object<Info>(_: Ref<Device>, _: Unused<Info>) -> Result<()> {
    Ok(())
}

pub fn insert_label<Handle, Label>(_: Unused<Handle>, _: Unused<Label>) {}

pub fn begin_label(commands: Ref<CommandBuffer>, label: Valid<vk::DebugUtilsLabelEXT>) {
    record_label(&commands, label.name());
}

pub fn begin_marker(commands: Ref<CommandBuffer>, marker: Valid<vk::DebugMarkerMarkerInfoEXT>) {
    record_label(&commands, marker.name());
}

fn record_label(commands: &CommandBuffer, name: Option<&CStr>) {
    let text = || name.unwrap_or_default().to_string_lossy();
    if commands.keeps_labels {
        commands.record(Command::Label(Some(Labels::shortened(&text()))));
    }
    if profile::is_on() {
        let text = text();
        commands.record(Command::Profile(Note::begin_label(&text)));
    }
}

pub fn end_label(commands: Ref<CommandBuffer>) {
    if commands.keeps_labels {
        commands.record(Command::Label(None));
    }
    if profile::is_on() {
        commands.record(Command::Profile(Note::EndLabel));
    }
}

pub fn begin_queue_label(queue: Ref<Queue>, label: Valid<vk::DebugUtilsLabelEXT>) {
    let text = label.name().unwrap_or_default().to_string_lossy();
    let (for_profile, for_reports) = &mut *queue.labels.lock().unwrap();
    for_profile.begin(&text, Id::NONE);
    for_reports.iter_mut().for_each(|labels| labels.begin(Labels::shortened(&text)));
}

pub fn end_queue_label(queue: Ref<Queue>) {
    let (for_profile, for_reports) = &mut *queue.labels.lock().unwrap();
    for_profile.end();
    for_reports.iter_mut().for_each(Labels::end);
}
