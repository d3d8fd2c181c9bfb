// A red cube on a white floor, seen from above at one pixel to the unit. Its shadow falls to the right.
import QtQuick
import QtQuick3D

View3D {
    width: 640
    height: 480

    environment: SceneEnvironment {
        backgroundMode: SceneEnvironment.Color
        clearColor: "blue"
        aoEnabled: true
        aoStrength: 100
        aoDistance: 20
        aoSoftness: 30
    }

    PerspectiveCamera {
        y: 1000
        eulerRotation.x: -90
        fieldOfView: 2 * Math.atan(240 / 1000) * 180 / Math.PI
        clipFar: 1500
    }

    DirectionalLight {
        eulerRotation: Qt.vector3d(-45, -90, 0)
        ambientColor: "#404040"
        castsShadow: true
        shadowFactor: 100
        shadowMapQuality: Light.ShadowMapQualityHigh
    }

    Model {
        source: "#Rectangle"
        eulerRotation.x: -90
        scale: Qt.vector3d(5.6, 4, 1)
        materials: PrincipledMaterial { baseColor: "white"; roughness: 1 }
    }

    Model {
        source: "#Cube"
        y: 50
        materials: PrincipledMaterial { baseColor: "red"; roughness: 1 }
    }

    // A low step, at whose foot the ambient light is occluded.
    Model {
        source: "#Cube"
        position: Qt.vector3d(-170, 0, 110)
        scale: Qt.vector3d(1, 0.3, 1)
        castsShadows: false
        materials: PrincipledMaterial { baseColor: "white"; roughness: 1 }
    }

    Model {
        source: "#Sphere"
        position: Qt.vector3d(-170, 50, -110)
        materials: PrincipledMaterial { baseColor: "lime"; roughness: 0.5 }
    }
}
