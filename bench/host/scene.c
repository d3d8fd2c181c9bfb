// Times one frame of a scene.
#include "scene.h"

static VkCommandBuffer commands;

static double trial(void) {
    poison_frame();
    double elapsed = submit(commands);
    expect_frame(scene.tolerance);
    return elapsed;
}

void time_scene(void) {
    open_target((Target){WIDTH, HEIGHT, scene.depth, scene.msaa, .clear = {0.2f, 0.4f, 0.6f, 1}});
    setup();
    render_reference(reference);
    commands = begin_frame();
    record(commands);
    end_frame(commands);
    report(best_of(trial));
}
