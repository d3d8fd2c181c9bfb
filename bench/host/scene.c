// Times one frame of a scene.
#include "scene.h"

static VkCommandBuffer record_all(void) {
    VkCommandBuffer cmd = begin_commands();
    if (scene.before_pass) scene.before_pass(cmd);
    begin_pass(cmd);
    record(cmd);
    end_frame(cmd);
    return cmd;
}

static void check(void) {
    expect_frame(scene.tolerance);
    if (scene.check) scene.check();
}

void time_scene(void) {
    open_target((Target){WIDTH, HEIGHT, scene.depth, scene.msaa, .clear = {0.2f, 0.4f, 0.6f, 1}, .is_dynamic = scene.is_dynamic});
    setup();
    if (scene.after_setup) scene.after_setup();
    render_reference(reference);
    time_job((Job){record_all, poison_frame, check});
}
